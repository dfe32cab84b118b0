"""Tries changes on a copy of the draft, beside the unchanged draft."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from threading import Event

from assay.agents.base import question_identity
from assay.core.sanitize import storable
from assay.core.verdicts import Outcome, Reason
from assay.llm.client import Model
from assay.llm.replies import json_objects
from assay.llm.structured import MATERIAL_NOTICE, Structured, Unusable, as_material, ask_for
from assay.llm.usage import Usage
from evals.evaluator.verdict import Mark
from evals.models import Result
from evals.runs.creation import check_can_run
from evals.runs.target import RunTarget, draft_target
from feedback.proposals.changes import added_cases, applied
from feedback.proposals.purse import Purse
from feedback.proposals.report import Effect, Rephrasing, Report, Side, Tried
from feedback.proposals.stage import Go, OutOfMoney, Stage
from feedback.proposals.staleness import draft_state
from workspaces.drafts.diff import Change, only_add_cases
from workspaces.jobs.runner import Work
from workspaces.models import Workspace
from workspaces.runtime.providers import has_model, open_model, workspace_model
from workspaces.traces.store import dollars

REPHRASINGS = 3
_FORMAT = 'Reply with one JSON object and nothing else: {"rephrasings": [text, text, text]}'
_INSTRUCTIONS = (
    f"You reword a question about data in {REPHRASINGS} ways, as other people might ask it. Each "
    "must have exactly the same answer: keep every name, number, period and condition, and change "
    f"the other words and their order.\n\n{MATERIAL_NOTICE}\n\n{_FORMAT}"
)
ATTEMPTS = 5  # The four after the first are the fewest that can tell one fix from noise.
REPHRASED_CASES = 20
END_USERS = 3  # Where the agent filters rows itself, so that an edit could make it leak.
RECENT_RESULTS = 2000
DETAIL_CHARACTERS = 2000
Asking = tuple[str, str]  # A case's key, and the end user.


def rephrase(model: Model, question: str, cancel: Event) -> Structured[list[str]]:
    messages = [
        {"role": "system", "content": _INSTRUCTIONS},
        {"role": "user", "content": as_material({"question": question})},
    ]
    return ask_for(partial(_read, question), model, messages, reply_format=_FORMAT, cancel=cancel)


def _read(question: str, reply: str) -> list[str]:
    lists = (each.get("rephrasings") for each in json_objects(reply))
    given = next((each for each in lists if isinstance(each, list)), [])
    texts = {question_identity(text): text for text in given if isinstance(text, str)}
    own = question_identity(question)
    # One that still holds the question word for word would let a memorised fix through.
    usable = [storable(text.strip()) for said, text in texts.items() if said and own not in said]
    if not usable:
        raise Unusable("it has no rephrasing in other words than the question's")
    return usable[:REPHRASINGS]


@dataclass
class Baseline:
    """The draft, and its attempts so far. Several trials of one draft share them."""

    state: str
    target: RunTarget
    goes: dict[tuple[Asking, int], Go] = field(default_factory=dict)

    @classmethod
    def of(cls, workspace: Workspace) -> "Baseline":
        # The state is read first, so an edit in between makes the trial stale and never fresh.
        return cls(draft_state(workspace), draft_target(workspace))


class Experiment:
    def __init__(
        self,
        workspace: Workspace,
        baseline: Baseline,
        changes: Sequence[Change],
        *,
        results: Iterable[Result],
        held_out: Collection[str],
        purse: Purse,
        work: Work | None,
    ) -> None:
        self._workspace, self._target, self._purse = workspace, baseline.target, purse
        self._held_out, self._new = held_out, added_cases(changes)
        self._copy = applied(changes, self._target.context)
        self._only_adds_cases = only_add_cases(changes)
        self._askings = self._choose_askings(results)
        # A new case can differ between trials, so its attempts are not shared.
        self._before = {at: go for at, go in baseline.goes.items() if at[0][0] not in self._new}
        self._after = self._before if self._only_adds_cases else {}
        self._shared = baseline.goes
        self._rephrased: dict[tuple[Asking, str], Go] = {}
        self._stage = Stage(workspace, self._target, purse, work)

    def run(self) -> Report:
        target, cut_short = self._target, ""
        check_can_run(target, capped=self._purse.dollars is not None)
        with closing(self._stage):
            self._draft_bench = self._stage.bench_for(target.context)
            self._copy_bench = self._stage.bench_for(self._copy)
            try:
                self._ask(self._askings, [1], "Asking the suite")
                self._ask(self._unsettled(), range(2, ATTEMPTS + 1), "Repeating")
                self._ask_in_other_words()
            except OutOfMoney:
                cut_short = "The trial reached its cost cap before its end."
        self._shared.update(self._before)
        return Report(
            cases=tuple(map(self._tried, self._askings)),
            cost_before=None if cut_short else self._cost(self._before),
            cost_after=None if cut_short else self._cost(self._after),
            cut_short=cut_short,
            only_adds_cases=self._only_adds_cases,
        )

    def _choose_askings(self, results: Iterable[Result]) -> list[Asking]:
        if self._only_adds_cases:
            return [(key, "") for key in self._new]
        cases, profiles = self._copy.cases, self._target.profiles
        users = ["", *(list(profiles)[:END_USERS] if self._copy.agent_filters_rows else ())]
        seen = [(r.case_key, r.end_user) for r in results if r.end_user in profiles]
        askings = [(key, user) for key in cases for user in users] + seen
        return [asking for asking in dict.fromkeys(askings) if asking[0] in cases]

    def _ask(self, askings: Sequence[Asking], numbers: Iterable[int], doing: str) -> None:
        wanted = [(asking, number) for number in numbers for asking in askings]
        sides = [
            (self._draft_bench, self._before, "the draft"),
            (self._copy_bench, self._after, "the proposal"),
        ]
        for bench, goes, name in sides:
            tasks = {
                ((key, user), number): self._stage.attempt(
                    bench, self._copy.cases[key], user, number
                )
                for (key, user), number in wanted
            }
            self._stage.perform(tasks, goes, f"{doing} on {name}")

    def _unsettled(self) -> list[Asking]:
        """Where the sides differ, there was no verdict, or runs have seen the case waver."""
        recent = self._workspace.results.order_by("-pk").values_list("case_key", "marks")
        wavering = {key for key, marks in recent[:RECENT_RESULTS] if Mark.UNSTABLE in marks}
        return [
            asking
            for asking in self._askings
            if asking[0] in wavering or self._tried(asking).effect is not Effect.UNCHANGED
        ]

    def _ask_in_other_words(self) -> None:
        context, connections = self._target.context, self._target.connections
        fixed = [each for each in self._askings if self._tried(each).effect is Effect.FIXED]
        fixed = fixed[:REPHRASED_CASES]
        if not (fixed and has_model(context, connections)):
            return
        model = open_model(workspace_model(context, connections), connections, user="A trial")
        cases, stage = self._copy.cases, self._stage
        wordings: dict[str, Structured[list[str]]] = {}
        asks = {
            key: partial(rephrase, model, cases[key].question, stage.cancel) for key, _ in fixed
        }
        stage.perform(asks, wordings, "Rephrasing")
        # The key stays, so the case's own golden asset is withheld from its rephrasings too.
        tasks = {
            ((key, user), text): stage.attempt(
                self._copy_bench, cases[key].replace(question=text), user, 1
            )
            for key, user in fixed
            for text in wordings[key].value or ()
        }
        stage.perform(tasks, self._rephrased, "Asking in other words")

    def _tried(self, asking: Asking) -> Tried:
        key, user = asking
        return Tried(
            key=key,
            question=self._copy.cases[key].question,
            end_user=user,
            is_new=key in self._new,
            is_held_out=key in self._held_out,
            before=_side(self._before, asking),
            after=_side(self._after, asking),
            rephrasings=tuple(
                Rephrasing(question=text, outcome=go.verdict.outcome)
                for (asked, text), go in self._rephrased.items()
                if asked == asking
            ),
        )

    def _cost(self, goes: dict[tuple[Asking, int], Go]) -> float | None:
        return dollars(sum((goes[asking, 1].answer.usage for asking in self._askings), Usage()))


def _side(goes: dict[tuple[Asking, int], Go], asking: Asking) -> Side:
    made = [goes[asking, n] for n in range(1, ATTEMPTS + 1) if (asking, n) in goes]
    miss = next((go for go in made if go.verdict.outcome is not Outcome.PASSED), None)
    return Side(
        reasons=tuple(go.verdict.reason for go in made),
        detail=storable(miss.verdict.detail)[:DETAIL_CHARACTERS] if miss else "",
        sql=storable(miss.answer.sql)[:DETAIL_CHARACTERS] if miss else "",
        holds_luck=any(
            go.verdict.reason is Reason.RIGHT_BY_LUCK and not go.verdict.doubt_fails for go in made
        ),
    )
