"""Proposes a first grader, or a better rubric where the grader disagrees with people."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from assay.agents.steps import shortened
from assay.core import limits
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.llm.grader import Output, grade
from assay.llm.replies import json_objects
from assay.llm.structured import MATERIAL_NOTICE, Unusable, as_material, ask_for
from feedback.calibration.agreement import Agreement
from feedback.graders.services import active_graders
from feedback.graders.tasks import grader_model, is_gradable
from feedback.models import Grader, Proposal, Rubric
from feedback.proposals.changes import is_confidential
from feedback.proposals.creation import evidence_of, propose
from feedback.proposals.proposer import proposer_model
from feedback.ratings.services import people_approve, rated_traces
from feedback.reviews.budget import ReviewBudget
from feedback.reviews.evidence import NewEvidence, chat_traces
from feedback.reviews.fixes import ORIGIN, REVIEWER
from workspaces.drafts.context import Context
from workspaces.jobs.runner import Work
from workspaces.models import Trace, Workspace

RATED_READ, SHOWN, COMPARED = 200, 8, 20
ENOUGH_EVIDENCE = 3  # Rated traces that no earlier proposal of a grader rested on.
FIELD_CHARACTERS, CONTEXT_CHARACTERS = 1000, 10_000
_TASK = """\
You write the rubric by which a model grades a data agent's answers, with no reference to compare \
them with. Say in a few plain, general sentences what passes and what fails, so that the grader \
agrees with the people whose verdicts you are shown. Never name a single question."""
_FORMAT = 'Reply with one JSON object and nothing else: {"rubric": text}'


@dataclass(frozen=True)
class RubricWriter:
    workspace: Workspace
    draft: Context
    budget: ReviewBudget
    work: Work

    def propose(self, news: NewEvidence) -> Proposal | None:
        """Raises AssayError to say why a rubric that was needed is not proposed."""
        graders = active_graders(self.workspace)
        earlier = list(self.workspace.proposals.filter(grader__isnull=False))
        is_waiting = any(grader.state == Grader.State.PROPOSED for grader in graders)
        if is_waiting or any(proposal.is_open for proposal in earlier):
            return None
        known = {each for proposal in earlier for each in proposal.evidence}
        people = self._verdicts_of_people()
        if graders:
            return self._better(graders[0].rubric, people, known, news)
        is_refused = earlier and len(evidence_of([], list(people)) - known) < ENOUGH_EVIDENCE
        return (
            None if is_refused or not chat_traces(self.workspace).exists() else self._first(people)
        )

    def _first(self, people: Mapping[Trace, bool]) -> Proposal:
        shown = list(people)[::2][:SHOWN]
        rubric = self._write({trace: people[trace] for trace in shown})
        graded = self._grade(rubric, [trace for trace in people if trace not in shown])
        comparison = "Too few answers have been rated to compare it with people."
        if graded:
            comparison = f"{_on(graded)}, it {_agrees(graded, graded, people)}."
        reason = "The workspace has no grader, so only people's ratings show a bad live answer."
        return self._store(
            "Add a first grader", "Answer quality", rubric, reason, comparison, people
        )

    def _better(
        self, current: Rubric, people: Mapping[Trace, bool], known: set[str], news: NewEvidence
    ) -> Proposal | None:
        gradings = current.gradings.filter(step="", passed__isnull=False, trace__in=people)
        stored = {each.trace_id: each for each in gradings.order_by("pk")}
        before = {trace: bool(stored[trace.pk].passed) for trace in people if trace.pk in stored}
        wrong = [trace for trace in before if before[trace] != people[trace]]
        times = [stored[trace.pk].ended_at for trace in wrong]
        times += [each.given_at for trace in wrong for each in trace.feedback.all()]
        is_news = any(time and time > news.since.time for time in times)
        if not is_news or len(evidence_of([], wrong) - known) < ENOUGH_EVIDENCE:
            return None
        shown = wrong[::2][:SHOWN]
        rubric = self._write({trace: people[trace] for trace in shown}, current.text)
        after = self._grade(rubric, [trace for trace in before if trace not in shown])
        comparison = (
            f"{_on(after)}, it {_agrees(after, after, people)}. "
            f"The current one {_agrees(before, after, people)}."
        )
        old, new = (_agreement(verdicts, after, people) for verdicts in (before, after))
        if (new.share or 0) <= (old.share or 0) or new.false_passes > old.false_passes:
            raise AssayError(f"A new rubric did no better. {comparison}")
        reason = f"The grader disagrees with people on {len(wrong)} of {len(before)} answers."
        name, behind = f"{current.grader.name[:180]}, revised", dict.fromkeys(wrong, False)
        return self._store("Improve the grader's rubric", name, rubric, reason, comparison, behind)

    def _verdicts_of_people(self) -> dict[Trace, bool]:
        rated = rated_traces(self.workspace).filter(error="").defer("rows", "steps")[:RATED_READ]
        verdicts = {trace: people_approve(list(trace.feedback.all())) for trace in rated}
        return {t: good for t, good in verdicts.items() if good is not None and is_gradable(t)}

    def _write(self, examples: Mapping[Trace, bool], current: str = "") -> str:
        self.work.report("Writing a rubric")
        confidential = is_confidential(self.workspace)
        taught = "\n\n".join([self.draft.prompt, *self.draft.skills.values()])
        sections = {
            "what_the_agent_is_told": shortened(taught.strip(), CONTEXT_CHARACTERS),
            "rubric_that_got_these_wrong": current,
            "rated_answers": "\n".join(_example(*each, confidential) for each in examples.items()),
        }
        scope = " The grader will see only the question and the SQL." * confidential
        messages = [
            {"role": "system", "content": f"{_TASK}{scope}\n\n{MATERIAL_NOTICE}\n\n{_FORMAT}"},
            {"role": "user", "content": as_material(sections) or "There are no examples yet."},
        ]
        model = proposer_model(self.workspace)
        reply = ask_for(_read, model, messages, reply_format=_FORMAT, cancel=self.work.cancel)
        self.budget.add(reply.usage)
        if reply.value is None:
            raise AssayError(reply.problem)
        return reply.value

    def _grade(self, rubric: str, traces: Sequence[Trace]) -> dict[Trace, bool]:
        model, verdicts = grader_model(self.workspace), {}
        for done, trace in enumerate(traces[:COMPARED]):
            if self.budget.is_exhausted:
                break
            self.work.report(f"Comparing the rubric with people: {done} graded")
            output = Output(question=trace.question, sql=trace.sql, text=trace.text)
            confidential = is_confidential(self.workspace)
            graded = grade(
                model, rubric, output, confidential=confidential, cancel=self.work.cancel
            )
            self.budget.add(graded.usage)
            if graded.value:
                verdicts[trace] = graded.value.passed
        return verdicts

    def _store(
        self,
        title: str,
        name: str,
        rubric: str,
        reason: str,
        comparison: str,
        behind: Mapping[Trace, bool],
    ) -> Proposal:
        return propose(
            self.workspace,
            {"grader": {"name": name, "rubric": rubric}},
            title=title,
            reason=reason,
            origin=ORIGIN,
            traces=list(behind),
            comparison=comparison,
            by=REVIEWER,
        )


def _example(trace: Trace, is_good: bool, confidential: bool) -> str:
    fields = {
        "question": trace.question,
        "answer_sql": trace.sql,
        "people_say": "pass" if is_good else "fail",
    }
    if not confidential:  # A note on an answer often quotes it.
        notes = " | ".join(each.note for each in trace.feedback.all() if each.note)
        fields |= {"answer_text": trace.text, "feedback": notes}
    bounded = {name: shortened(text, FIELD_CHARACTERS) for name, text in fields.items() if text}
    return json.dumps(bounded, ensure_ascii=False)


def _read(reply: str) -> str:
    for found in reversed(json_objects(reply)):
        rubric = found.get("rubric")
        if isinstance(rubric, str) and 0 < len(rubric.strip()) <= limits.RUBRIC_CHARACTERS:
            return rubric
    raise Unusable('it has no JSON object with a "rubric" of a few sentences')


def _agreement(
    verdicts: Mapping[Trace, bool], on: Mapping[Trace, bool], people: Mapping[Trace, bool]
) -> Agreement:
    return Agreement.of((verdicts[trace], people[trace]) for trace in on)


def _on(graded: Mapping[Trace, bool]) -> str:
    return f"On {counted(len(graded), 'rated answer')} that its author never saw"


def _agrees(
    verdicts: Mapping[Trace, bool], on: Mapping[Trace, bool], people: Mapping[Trace, bool]
) -> str:
    found = _agreement(verdicts, on, people)
    agreed = found.true_passes + found.true_failures
    return f"agrees with people on {agreed}, and passes {found.false_passes} that they failed"
