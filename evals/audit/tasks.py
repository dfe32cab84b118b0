"""Carries out an audit. Cases are worked on threads; only the calling thread touches the ORM."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from random import Random
from typing import Any, TypeVar

from assay.core import limits
from assay.core.cases import Case
from assay.core.errors import Cancelled
from assay.sql.probe import Prober
from evals.audit.duplicates import compare_duplicates, same_questions
from evals.audit.evaluator_check import EvaluatorCheck, known_answers
from evals.audit.flaky import flaky_cases
from evals.audit.queries import case_counts, store_findings
from evals.audit.references import Examined, examine_case, not_reached
from evals.audit.schemas import AuditOptions, AuditSummary, EvaluatorAudit
from evals.audit.services import target_of
from evals.runs.regrade_preview import POLL_SECONDS
from workspaces.jobs.runner import Work
from workspaces.models import Organization
from workspaces.runtime.agent import AgentRuntime

T = TypeVar("T")
R = TypeVar("R")
QUERIES_AT_ONCE = 4  # More would slow each past the time that a mutant is given.


def perform_audit(work: Work) -> dict[str, Any]:
    return _Audit(work).perform().model_dump(mode="json")


class _Audit:
    def __init__(self, work: Work) -> None:
        self._work, self._workspace = work, work.job.workspace
        self._options = AuditOptions(**work.job.arguments)
        self._target = target = target_of(self._workspace, self._options)
        self._confidential = True  # Kept current while work is in hand.
        self._runtime = AgentRuntime(
            target.context, target.connections, is_confidential=lambda: self._confidential
        )
        self._profile = target.profiles.get(self._options.user or "")
        self._deadline = time.monotonic() + limits.AUDIT_SECONDS

    def perform(self) -> AuditSummary:
        cases, user = self._target.context.cases, self._options.user
        queried = [case for case in cases.values() if case.sql]
        with self._runtime as runtime:
            reader = runtime.reader(self._profile) if queried else None

            def examine(case: Case) -> Examined:
                if reader and time.monotonic() < self._deadline:
                    return examine_case(
                        case,
                        reader,
                        user,
                        self._work.cancel,
                        has_fixed_date=bool(runtime.context.clock.today),
                        may_quote=runtime.may_quote,
                    )
                return not_reached(case)

            examined = self._each(queried, examine, "Examining references")
            twins = self._each(
                same_questions(cases.values()),
                lambda group: list(compare_duplicates(group, reader)),
                "Comparing cases with one question",
            )
            sound = [case for case, each in zip(queried, examined, strict=True) if each.is_sound]
            evaluator = self._try_evaluator(sound) if self._options.evaluator else None
        groups = [*(each.findings for each in examined), *twins]
        findings = [finding for group in groups for finding in group]
        findings += flaky_cases(self._workspace, cases)
        store_findings(self._work.job, findings, cases)
        return AuditSummary(
            cases=len(cases),
            **case_counts((finding.key, finding.kind) for finding in findings),
            mistakes_tried=sum(each.noticed + each.unnoticed for each in examined),
            mistakes_noticed=sum(each.noticed for each in examined),
            evaluator=evaluator,
        )

    def _try_evaluator(self, sound: Sequence[Case]) -> EvaluatorAudit:
        cancel, answers = self._work.cancel, []
        if chosen := sorted(sound, key=lambda case: Random(case.key).random()):
            reader = self._runtime.reader(self._profile)
            prober = Prober(reader, real_values=False)
            made = self._each(
                chosen[: self._options.sample],
                lambda case: known_answers(case, reader, prober, cancel),
                "Writing answers for the evaluator",
            )
            answers = [answer for each in made for answer in each]
        examiner = EvaluatorCheck(self._runtime, self._profile, self._options.max_cost_usd, cancel)
        verdicts = self._each(answers, examiner.grade, "Trying the evaluator", at_once=None)
        return examiner.report(answers, verdicts)

    def _each(
        self,
        things: Sequence[T],
        step: Callable[[T], R],
        doing: str,
        at_once: int | None = QUERIES_AT_ONCE,
    ) -> list[R]:
        most = self._target.concurrency
        pool = ThreadPoolExecutor(min(at_once or most, most))
        try:
            self._read_confidentiality()
            futures = [pool.submit(step, thing) for thing in things]
            pending = set(futures)
            while pending:
                self._work.report(f"{doing}: {len(things) - len(pending):,} of {len(things):,}")
                done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                self._read_confidentiality()
            if self._work.cancel.is_set():  # Then what was examined last was cut short.
                raise Cancelled
            return [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _read_confidentiality(self) -> None:
        self._confidential = Organization.objects.get(workspaces=self._workspace).confidential
