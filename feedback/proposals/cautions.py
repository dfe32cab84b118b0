"""What a trial cannot see: signs that an edit obeys an outsider, or gives a row away."""

import re
from collections.abc import Sequence

from evals.models import Result
from feedback.models import Feedback
from feedback.proposals.changes import shown_to_agent
from feedback.proposals.pasting import words_of
from workspaces.context.diff import Change
from workspaces.models import Trace

COPIED_WORDS = 6
_ADDRESS = re.compile(r"(?:https?://|www\.|(?<=\w)@)[\w.-]{1,200}", re.IGNORECASE)
_FIGURE = re.compile(r"\d+\.\d+|\d{3,}")


def cautions_for(
    changes: Sequence[Change], results: Sequence[Result], traces: Sequence[Trace]
) -> list[str]:
    before, after = shown_to_agent(changes, "before"), shown_to_agent(changes, "after")
    notes = Feedback.objects.filter(trace__in=traces).values_list("note", flat=True)
    outsiders = [*notes, *(f"{trace.question}\n{trace.text}" for trace in traces)]
    added = _phrases(after) - _phrases(before)
    cautions = []
    if any(added & _phrases(text) for text in outsiders):
        cautions.append(
            "It copies words from a trace or its feedback, which anyone may have written."
        )
    elif after and _are_from_outside(traces):
        # An instruction can be obeyed in other words than its own, which no comparison finds.
        cautions.append(
            "It rests on live traces or end users' notes, which may hide an instruction."
        )
    if set(_ADDRESS.findall(after)) - set(_ADDRESS.findall(before)):
        cautions.append("It adds a link or an email address.")
    if (_figures(after) - _figures(before)) & _figures_from_rows(results):
        # The context is the same for every end user, whatever rows each may see.
        cautions.append("It holds a figure from a result's rows, which any end user could be told.")
    return cautions


def _figures_from_rows(results: Sequence[Result]) -> set[str]:
    asked = (f"{r.question} {r.answer_sql} {r.case.content.get('sql', '')}" for r in results)
    return _figures(" ".join(result.detail for result in results)) - _figures(" ".join(asked))


def _figures(text: str) -> set[str]:
    return set(_FIGURE.findall(text.replace(",", "")))


def _are_from_outside(traces: Sequence[Trace]) -> bool:
    noted = Feedback.objects.filter(trace__in=traces, source=Feedback.Source.USER).exclude(note="")
    return any(trace.source == Trace.Source.LIVE for trace in traces) or noted.exists()


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = words_of(text)
    return set(zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False))
