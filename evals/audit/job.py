"""Carries out an audit. Cases are worked on threads; only the calling thread touches the ORM."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from random import Random
from typing import Any, TypeVar

from assay import limits
from assay.cases import Case
from assay.errors import Cancelled
from assay.sql.probe import Prober
from evals.audit.auditing import subject_of
from evals.audit.evaluator import Examiner
from evals.audit.findings import store_findings
from evals.audit.known_answers import known_answers
from evals.audit.record import from_the_record
from evals.audit.references import Examined, examine_case, not_reached
from evals.audit.twins import compare_twins, same_questions
from evals.audit.values import AuditOptions, AuditSummary, EvaluatorAudit
from evals.runs.rehearsing import POLL_SECONDS
from workspaces.jobs.performing import Work
from workspaces.models import Organization
from workspaces.rig import Rig

T = TypeVar("T")
R = TypeVar("R")
QUERIES_AT_ONCE = 4  # More would slow each past the time that a mutant is given.


def perform_audit(work: Work) -> dict[str, Any]:
    return _Audit(work).perform().model_dump(mode="json")


class _Audit:
    def __init__(self, work: Work) -> None:
        self._work, self._workspace = work, work.job.workspace
        self._options = AuditOptions(**work.job.arguments)
        self._subject = subject = subject_of(self._workspace, self._options)
        self._confidential = True  # Kept current while work is in hand.
        self._rig = Rig(
            subject.context, subject.connections, is_confidential=lambda: self._confidential
        )
        self._profile = subject.profiles.get(self._options.user or "")
        self._deadline = time.monotonic() + limits.AUDIT_SECONDS

    def perform(self) -> AuditSummary:
        cases, user = self._subject.context.cases, self._options.user
        queried = [case for case in cases.values() if case.sql]
        with self._rig as rig:
            reader = rig.reader(self._profile) if queried else None

            def examine(case: Case) -> Examined:
                if reader and time.monotonic() < self._deadline:
                    return examine_case(
                        case,
                        reader,
                        user,
                        self._work.cancel,
                        has_fixed_date=bool(rig.context.clock.today),
                    )
                return not_reached(case)

            examined = self._each(queried, examine, "Examining references")
            twins = self._each(
                same_questions(cases.values()),
                lambda group: list(compare_twins(group, reader)),
                "Comparing cases with one question",
            )
            sound = [case for case, each in zip(queried, examined, strict=True) if each.is_sound]
            evaluator = self._try_evaluator(sound) if self._options.evaluator else None
        groups = [*(each.findings for each in examined), *twins]
        findings = [finding for group in groups for finding in group]
        findings += from_the_record(self._workspace, cases)
        store_findings(self._work.job, findings, cases)
        return AuditSummary(
            cases=len(cases),
            flawed_cases=len({finding.key for finding in findings}),
            mistakes_tried=sum(each.noticed + each.unnoticed for each in examined),
            mistakes_noticed=sum(each.noticed for each in examined),
            evaluator=evaluator,
        )

    def _try_evaluator(self, sound: Sequence[Case]) -> EvaluatorAudit:
        cancel, answers = self._work.cancel, []
        if chosen := sorted(sound, key=lambda case: Random(case.key).random()):
            reader = self._rig.reader(self._profile)
            prober = Prober(reader, real_values=False)
            made = self._each(
                chosen[: self._options.sample],
                lambda case: known_answers(case, reader, prober, cancel),
                "Writing answers for the evaluator",
            )
            answers = [answer for each in made for answer in each]
        examiner = Examiner(self._rig, self._profile, self._options.max_cost_usd, cancel)
        verdicts = self._each(answers, examiner.grade, "Trying the evaluator", at_once=None)
        return examiner.report(answers, verdicts)

    def _each(
        self,
        things: Sequence[T],
        step: Callable[[T], R],
        doing: str,
        at_once: int | None = QUERIES_AT_ONCE,
    ) -> list[R]:
        most = self._subject.concurrency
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
