"""Two runs, case by case."""

from collections.abc import Sequence
from typing import Any

from assay.screens.base import WorkspaceScreen
from assay.screens.runs.parameters import number_in
from assay.screens.runs.summary import Summary
from evals.models import Run
from evals.runs.browsing import read_results
from evals.runs.comparing import Pair, Shift, compare_runs, usual_baseline
from evals.runs.contrast import confounding, difference
from evals.runs.ending import find_run

IN_BRIEF = 10  # Of each group, until one is chosen.
EDITS = "edits"
# Each group's label and tone.
GROUPS = {
    Shift.NEWLY_FAILING: ("Newly failing", "bad"),
    Shift.NEWLY_PASSING: ("Newly passing", "good"),
    Shift.UNSTABLE: ("Unstable", "caution"),
    Shift.NEW_ERROR: ("New errors", "bad"),
    Shift.STILL_FAILING: ("Still failing", "quiet"),
    Shift.ONLY_AFTER: ("Only in the later run", "quiet"),
    Shift.ONLY_BEFORE: ("Only in the earlier run", "quiet"),
    Shift.STILL_PASSING: ("Still passing", "quiet"),
}
ALWAYS_COUNTED = (Shift.NEWLY_FAILING, Shift.NEWLY_PASSING, Shift.UNSTABLE)
NOT_IN_BRIEF = (Shift.ONLY_BEFORE, Shift.STILL_PASSING)


class Compare(WorkspaceScreen):
    title = "Compare runs"
    nav = "runs"
    template = "screens/runs/compare.html"

    def page(self) -> dict[str, Any]:
        run = find_run(self.workspace, self.kwargs["run"])
        against = number_in(self.request.GET, "against")
        other = usual_baseline(run) if against is None else find_run(self.workspace, against)
        if other is None:
            return {"run": run}
        return {"run": run, **self._compared(*sorted([run, other], key=lambda each: each.pk))}

    def _compared(self, before: Run, after: Run) -> dict[str, Any]:
        comparison = compare_runs(before, after)
        lists: dict[str, Sequence[Any]] = {EDITS: comparison.edits}
        lists |= {shift.value: pairs for shift, pairs in comparison.pairs.items()}
        chosen = self.request.GET.get("show", "")
        page = self.paginate(lists[chosen]) if chosen in lists else None
        brief = {name: rows[:IN_BRIEF] for name, rows in lists.items() if name not in NOT_IN_BRIEF}
        shown: dict[str, Sequence[Any]] = brief if page is None else {chosen: list(page)}
        edits = shown.pop(EDITS, None)
        rows = _with_results(shown)
        return {
            "before": Summary(before),
            "after": Summary(after),
            "difference": difference(before, after),
            "warnings": confounding(before, after),
            "since": before.version.number if before.version else None,
            "page": page,
            "chosen": "" if page is None else chosen,
            "groups": [
                {
                    "name": shift.value,
                    "label": label,
                    "tone": tone,
                    "count": len(lists[shift]),
                    "rows": rows.get(shift),
                    "offers_blame": shift is Shift.NEWLY_FAILING and self.is_editor,
                }
                for shift, (label, tone) in GROUPS.items()
                if lists[shift] or shift in ALWAYS_COUNTED
            ],
            "changes": edits,
            "edit_count": len(comparison.edits),
        }


def _with_results(groups: dict[str, Sequence[Pair]]) -> dict[str, list[dict[str, Any]]]:
    ids = [pk for pairs in groups.values() for pair in pairs for pk in pair if pk]
    results: dict[int | None, Any] = {result.pk: result for result in read_results(ids)}
    return {
        name: [
            {"sides": [results.get(before), results.get(after)], "latest": results[after or before]}
            for before, after in pairs
        ]
        for name, pairs in groups.items()
    }
