"""Carries out a blame. Cases are worked on threads; only the calling thread touches the ORM."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

from assay.agents.base import Answer
from assay.core.formatting import counted
from assay.core.verdicts import Outcome
from evals.blame.bisection import CaseBisection
from evals.blame.candidates import BlamePlan, Candidate
from evals.blame.external_causes import EarlierPass
from evals.blame.schemas import BlameOptions, BlameReport
from evals.blame.trials import TrialRunner
from evals.models import Attempt
from evals.runs.regrade_preview import POLL_SECONDS
from workspaces.drafts.snapshots import batches
from workspaces.jobs.runner import Work
from workspaces.models import Organization
from workspaces.traces.store import answer_of

Stored = dict[int, list[tuple[Answer, dict[str, Any] | None]]]  # With its evidence, by result.


def perform_blame(work: Work) -> dict[str, Any]:
    plan = BlamePlan(work.job.workspace, BlameOptions(**work.job.arguments))
    laboratory = TrialRunner(plan, work.cancel)
    inquests = _inquests(plan, laboratory)
    organization = Organization.objects.filter(workspaces=plan.workspace)

    def each_of(
        chosen: Sequence[CaseBisection],
        step: Callable[[CaseBisection], None],
        words: Callable[[], str],
    ) -> None:
        laboratory.confidential = organization.get().confidential
        pending = {pool.submit(step, inquest) for inquest in chosen}
        while pending:
            work.report(f"{words()}; {counted(laboratory.agent_calls, 'agent call')} so far")
            done, pending = wait(pending, POLL_SECONDS)
            for future in done:
                future.result()
            laboratory.confidential = organization.get().confidential

    def explained() -> str:
        done = sum(each.finding is not None for each in regressed)
        return f"Explained {done} of {counted(len(regressed), 'regression')}"

    pool = ThreadPoolExecutor(plan.draft.concurrency)
    try:
        with laboratory.runtime:
            laboratory.runtime.connect()
            each_of(
                inquests, CaseBisection.check, lambda: f"Checking {counted(len(inquests), 'case')}"
            )
            regressed = [each for each in inquests if each.is_regression]
            unexplained = [each for each in regressed if each.finding is None]
            # One goes ahead, so that the others can try its cause before they search.
            for wave in (unexplained[:1], unexplained[1:]):
                each_of(wave, CaseBisection.explain, explained)
    finally:
        work.cancel.set()
        pool.shutdown(wait=False, cancel_futures=True)
    return _report(plan, laboratory, inquests).model_dump(mode="json")


def _inquests(plan: BlamePlan, laboratory: TrialRunner) -> list[CaseBisection]:
    leads = plan.leads
    if plan.draft.context.evaluator.kind == "model":  # Grading a pass again would be paid for.
        leads = [lead for lead in leads if not _has_passed(lead, plan.options.attempts)]
    stored = _stored([each.pk for lead in leads for each in (lead.passed, lead.latest) if each])
    return [
        CaseBisection(
            laboratory,
            lead,
            [answer for answer, _ in stored[lead.latest.pk]] if lead.latest else [],
            _earlier_pass(plan, lead, stored),
        )
        for lead in leads
    ]


def _has_passed(lead: Candidate, attempts: int) -> bool:
    latest = lead.latest
    return bool(latest and latest.outcome == Outcome.PASSED and latest.attempts_made >= attempts)


def _stored(results: Sequence[int]) -> Stored:
    stored: Stored = defaultdict(list)
    answered = Attempt.objects.filter(trace__error="").select_related("trace").defer("trace__steps")
    for batch in batches(results):
        for attempt in answered.filter(result__in=batch):
            if trace := attempt.trace:
                answer = replace(answer_of(trace), model=trace.model, build=trace.build)
                stored[attempt.result_id].append((answer, attempt.evidence))
    return stored


def _earlier_pass(plan: BlamePlan, lead: Candidate, stored: Stored) -> EarlierPass | None:
    if lead.passed is None or not stored[lead.passed.pk]:
        return None
    run, (answer, evidence) = lead.passed.run, stored[lead.passed.pk][0]
    return EarlierPass(
        answer=answer,
        evidence=evidence,
        has_other_warehouse=run.warehouse != plan.draft.connections.warehouse.address,
        has_other_attributes=bool(lead.user and lead.user.as_json() not in run.end_users),
    )


def _report(
    plan: BlamePlan, laboratory: TrialRunner, inquests: Sequence[CaseBisection]
) -> BlameReport:
    regressions = [each.finding for each in inquests if each.finding and each.is_regression]
    return BlameReport(
        since=plan.version.number,
        estimate=plan.estimate,
        regressions=regressions,
        undecided=[each.finding for each in inquests if each.finding and not each.is_regression],
        edits={
            cause: [change.as_json() for change in plan.edits.changes[cause]]
            for finding in regressions
            for cause in finding.causes
        },
        stop_reason=laboratory.stop_reason,
        agent_calls=laboratory.agent_calls,
        cost_usd=laboratory.cost_usd,
    )
