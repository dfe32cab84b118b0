"""Asks for a fix of one problem: a case that shows it, an edit, and a trial of both."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from assay.wording import counted
from feedback.models import Finding, Problem, Proposal, Sighting
from feedback.proposals import brief
from feedback.proposals.edits import Edit, EditRefused, NewCase
from feedback.proposals.improving import improve
from feedback.proposals.making import propose
from feedback.proposals.repeats import evidence_of, was_rejected
from feedback.proposals.report import Effect, Report
from feedback.proposals.trials import try_proposal
from feedback.reviews.budget import Budget
from feedback.reviews.complaints import suite_topics
from feedback.reviews.drafting import draft_case
from feedback.reviews.following import last_fix
from feedback.reviews.groups import SAME, Topics, quoted
from workspaces.context.context import Context
from workspaces.jobs.performing import Work
from workspaces.models import Trace
from workspaces.people.access import LocalCommand

FIXABLE = (Problem.Kind.FAILURES, Problem.Kind.COMPLAINTS, Problem.Kind.UNTESTED)
SIGHTINGS_USED = 50
ORIGIN = Proposal.Origin.REVIEW


class Reviewer(LocalCommand):
    username = "(review)"


REVIEWER = Reviewer()


@dataclass(kw_only=True)
class Fixer:
    work: Work
    draft: Context
    budget: Budget
    rounds: int
    again: bool  # Whether to work on evidence that has been worked on.
    proposals: list[Proposal] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def evidence_to_work_on(self, problem: Problem) -> list[Sighting]:
        """Empty where a model would be paid to read what it, or a person, has dealt with."""
        if self._is_in_hand(problem):
            return []
        current = problem.sightings.filter(is_over=False).select_related("result__case", "trace")
        fix = last_fix(problem)
        if fix:
            current = current.filter(context_at__gte=fix.decided_at)
        sightings = list(current[:SIGHTINGS_USED])
        given = _as_brief(sightings)
        if was_rejected(problem.workspace, results=given.results, traces=given.traces):
            problem.last_attempt = "A proposal for this was rejected, and there is no new evidence."
            problem.save(update_fields=["last_attempt"])
            return []
        is_old = _marks(problem, sightings) <= set(problem.worked_on)
        return [] if is_old and not self.again else sightings

    def fix(self, problem: Problem, sightings: Sequence[Sighting]) -> None:
        workspace, given = problem.workspace, _as_brief(sightings)
        case, ending = self._missing_case(problem, given.traces)
        proposal, was_heard = None, case is not None
        if problem.kind != Problem.Kind.UNTESTED:
            done = improve(
                workspace,
                _as_brief(sightings, [case] if case else []),
                origin=ORIGIN,
                rounds=self.rounds,
                purse=self.budget,
                work=self.work,
                by=REVIEWER,
            )
            self.findings += done.findings
            refusals = [] if done.proposal else done.rounds[-1:]
            proposal, ending = done.proposal, " ".join([ending, done.ending, *refusals])
            was_heard = was_heard or bool(done.rounds or done.findings)
        if case and not proposal:
            try:
                proposal = self._propose_alone(problem, case, given.traces)
                ending += f" {proposal} adds a case."
            except EditRefused as refusal:
                ending += f" {refusal.message}"
        if proposal:
            self.proposals.append(proposal)
            problem.proposals.add(proposal)
        if was_heard and not self.budget.is_empty:  # Otherwise the next review takes it up.
            problem.worked_on = sorted(_marks(problem, sightings))
        problem.last_attempt = ending.strip()
        problem.save(update_fields=["worked_on", "last_attempt"])

    def _is_in_hand(self, problem: Problem) -> bool:
        """Whether an open proposal deals with it, perhaps one made for another problem."""
        waiting = problem.workspace.proposals.filter(status=Proposal.Status.OPEN)
        for proposal in waiting.filter(trial__recommended=True).select_related("trial"):
            if proposal.trial and _settles(Report(**proposal.trial.report), problem):
                problem.proposals.add(proposal)
                return True
        own = waiting.filter(problems=problem)
        if problem.kind == Problem.Kind.FAILURES:
            return False
        return any(p.recommended or problem.kind == Problem.Kind.UNTESTED for p in own)

    def _missing_case(
        self, problem: Problem, traces: Sequence[Trace]
    ) -> tuple[NewCase | None, str]:
        """A case for the problem's question if the suite lacks one, or why none could be made."""
        suite = suite_topics(self.draft)
        lacking = [t for t in traces if not (t.history or suite.nearest(t.question, SAME))]
        if not lacking:
            return None, ""
        lacking.sort(key=lambda trace: trace.question != problem.topic)
        drafted = draft_case(problem.workspace, self.draft, lacking, self.work)
        self.budget.add(drafted.usage)
        return drafted.value, drafted.problem and f"No case could be written. {drafted.problem}"

    def _propose_alone(self, problem: Problem, case: NewCase, traces: Sequence[Trace]) -> Proposal:
        proposal = propose(
            problem.workspace,
            Edit(cases=(case,)),
            title=f"Add a case for {quoted(case.question)}",
            reason=f"No case covers this question, seen in {counted(len(traces), 'trace')}. "
            "A model wrote the reference, so check it.",
            origin=ORIGIN,
            traces=traces,
            by=REVIEWER,
        )
        if self.draft.agent.kind != "recorded" and not self.budget.is_empty:
            try_proposal(proposal, purse=self.budget, work=self.work, by=REVIEWER)
        return proposal


def _settles(report: Report, problem: Problem) -> bool:
    """Whether the trial fixed all of the problem's cases, or else all of its questions."""
    fixed = report.having(Effect.FIXED)
    if problem.cases:
        return set(problem.cases) <= {case.key for case in fixed}
    asked = problem.sightings.filter(is_over=False).values_list("question", flat=True)
    mended = Topics(case.question for case in fixed)
    return all(mended.nearest(question, SAME) for question in asked)


def _as_brief(sightings: Sequence[Sighting], new_cases: Sequence[NewCase] = ()) -> brief.Problem:
    return brief.Problem(
        results=[each.result for each in reversed(sightings) if each.result],
        traces=[each.trace for each in sightings if each.trace],
        hints={
            each.result.case_key: brief.Hint(explanation=each.explanation)
            for each in sightings
            if each.result
        },
        new_cases=new_cases,
    )


def _marks(problem: Problem, sightings: Sequence[Sighting]) -> set[str]:
    """Failing in the same way is news once more after a fix has been accepted."""
    given, fix = _as_brief(sightings), last_fix(problem)
    return {f"{each} after {fix}" for each in evidence_of(given.results, given.traces)}
