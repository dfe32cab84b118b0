"""Carries a run forward, in a worker or in a terminal.

It claims pending results under a lease, works them on threads, and stores each answer and verdict
as it comes. Only the driver's own thread touches the ORM.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, SimpleQueue
from threading import Thread

from django.db import transaction

from assay.agents.base import EndUserSnapshot
from assay.core.verdicts import Reason
from evals.evaluator.verdict import Verdict
from evals.execution.attempts import (
    Answered,
    AttemptRunner,
    CannotStart,
    Graded,
    PendingResult,
    Ready,
    Released,
    Report,
)
from evals.insights.cache import recent_probes
from evals.models import Attempt, Lease, Result, Run
from evals.models.runs import PENDING
from evals.runs import leases
from evals.runs.completion import end_run, lock_run
from evals.runs.results import (
    SUMS,
    add_to_totals,
    fail_pending,
    finalize_result,
    store_answer,
    store_grade,
)
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.drafts.snapshots import read_snapshot
from workspaces.models import Organization
from workspaces.runtime.agent import AgentRuntime
from workspaces.runtime.connections import Connections
from workspaces.runtime.coverage import known_coverage, record_coverage
from workspaces.traces.store import answer_of

POLL_SECONDS = 0.4
RENEW_SECONDS = 3
LOOK_AROUND_SECONDS = 1
LONGEST_TURN = timedelta(minutes=20)  # Well before django-q2's timeout.
MOST_LOST_CLAIMS = 5
_KILLS_WORKERS = Verdict(
    reason=Reason.INTERNAL_ERROR,
    detail=f"A worker died {MOST_LOST_CLAIMS} times while it held this case.",
)


@dataclass
class _Held:
    job: PendingResult
    result: Result
    attempts: dict[int, Attempt]


class RunExecutor:
    def __init__(
        self,
        run: Run,
        *,
        on_progress: Callable[[Run], None] = lambda run: None,
        on_finish: Callable[[Run, Connections], None] = lambda run, connections: None,
    ) -> None:
        """`on_finish` is called in the transaction that finishes the run."""
        self._run, self._on_progress, self._on_finish = run, on_progress, on_finish
        self._holder = leases.new_holder()
        self._reports: SimpleQueue[Report] = SimpleQueue()
        self._held: dict[int, _Held] = {}
        self.has_made_way = False
        self._is_ready = False
        self._stop_reason = ""
        self._cap_reason = ""
        self._renewed = float("-inf")
        runtime = AgentRuntime(
            read_snapshot(run.snapshot),
            Connections.unsealed(run.sealed_connections),
            workspace=run.workspace.name,
            version=run.version.number if run.version else None,
            coverage=known_coverage(run.workspace, run.version),
        )
        profiles = {each["name"]: EndUserSnapshot(**each) for each in run.end_users}
        settings = EvaluatorSettings(**run.evaluator)
        self._bench = AttemptRunner(runtime, settings, profiles, self._reports.put)
        if settings.probe_decides:
            self._bench.known_probes = recent_probes(run.workspace_id)

    def stop(self, reason: str) -> None:
        """Safe to call from a signal handler."""
        self._stop_reason = reason

    def drive(self, *, in_a_worker: bool = False) -> Run:
        """Returns when the run has ended.

        In a worker, also when others hold all that is left, or when `has_made_way` for other work.
        """
        started = looked = time.monotonic()
        Thread(target=self._bench.prepare, daemon=True).start()
        try:
            while self._run.is_running:
                for job in self._turn(self._next_reports()):
                    # A daemon, so that Stop need not wait for a model that hangs.
                    Thread(target=self._bench.work, args=[job], daemon=True).start()
                self._on_progress(self._run)
                is_idle = self._is_ready and not self._held
                if is_idle and self._bench.wind_down.is_set():
                    break
                if is_idle and in_a_worker and self._run.leases.count() >= self._run.pending:
                    break
                if in_a_worker and self._held and time.monotonic() - looked > LOOK_AROUND_SECONDS:
                    looked = time.monotonic()
                    self._make_way_if_due(timedelta(seconds=looked - started))
        finally:
            self._bench.cancel.set()
            self._bench.runtime.close()
            self._leave()
        return self._run

    def _make_way_if_due(self, driven_for: timedelta) -> None:
        if driven_for > LONGEST_TURN or leases.should_make_way(self._run, driven_for):
            self.has_made_way = True
            self._bench.wind_down.set()

    @transaction.atomic
    def _leave(self) -> None:
        if run := Run.objects.select_for_update(no_key=True).filter(pk=self._run.pk).first():
            leases.leave(run, self._holder)
            run.save(update_fields=["drivers"])
            run.leases.filter(holder=self._holder).delete()

    def _next_reports(self) -> list[Report]:
        reports = []
        with suppress(Empty):
            reports.append(self._reports.get(timeout=POLL_SECONDS))
            while True:
                reports.append(self._reports.get_nowait())
        return reports

    @transaction.atomic
    def _turn(self, reports: list[Report]) -> list[PendingResult]:
        """Stores what has come in, and returns the jobs to start."""
        run = self._run = lock_run(self._run)
        self._keep_alive(run)
        if reports:
            self._store(run, reports)
        self._watch_cost(run)
        jobs = self._claim(run) if self._takes_work(run) else []
        run.save(update_fields=[*SUMS, "heartbeat_at", "drivers", "row_security"])
        if run.is_running:
            self._end_if_due(run)
        return jobs

    def _takes_work(self, run: Run) -> bool:
        is_ending = self._stop_reason or self._bench.wind_down.is_set()
        return run.is_running and self._is_ready and not is_ending

    def _keep_alive(self, run: Run) -> None:
        organization = Organization.objects.filter(workspaces=run.workspace_id)
        self._bench.confidential = organization.values_list("confidential", flat=True).get()
        if time.monotonic() - self._renewed > RENEW_SECONDS:
            leases.renew(run, self._holder)
            leases.report(run, self._holder)
            self._renewed = time.monotonic()

    def _store(self, run: Run, reports: list[Report]) -> None:
        # A driver that stalled past its lease must not write over the one that took over.
        mine = set(run.leases.filter(holder=self._holder).values_list("pk", flat=True))
        changed: dict[tuple[int, int], Attempt] = {}
        released = []
        for report in reports:
            if isinstance(report, Ready | CannotStart):
                self._start(run, report)
                continue
            held = self._held.get(report.job.result_id)
            if held is None or held.job is not report.job:
                continue
            if held.result.pk not in mine:
                del self._held[held.result.pk]
            elif isinstance(report, Released):
                released.append(self._held.pop(held.result.pk))
            else:
                attempt = self._record(run, held, report)
                changed[held.result.pk, attempt.number] = attempt
        for attempt in changed.values():
            attempt.save()
        self._release(run, released)

    def _start(self, run: Run, report: Ready | CannotStart) -> None:
        if isinstance(report, Ready):
            self._is_ready = True
            if not run.row_security_problems:
                run.row_security = report.row_security
            if run.version and not run.row_security_problems:
                record_coverage(run.version, self._bench.runtime)
        elif leases.are_held(run):  # By a driver that could start, perhaps on another machine.
            self._is_ready = True
            self._bench.wind_down.set()
        elif run.is_running:
            run.leases.all().delete()
            fail_pending(run, None, report.verdict)

    def _record(self, run: Run, held: _Held, report: Answered | Graded) -> Attempt:
        number = report.attempt if isinstance(report, Graded) else report.question.attempt
        attempt = held.attempts.setdefault(number, Attempt(result=held.result, number=number))
        if isinstance(report, Answered):
            store_answer(run, attempt, report, self._bench.runtime)
            is_uncounted = report.answer.usage.cost is None and not report.error
        else:
            store_grade(run, attempt, report)
            is_uncounted = report.verdict.usage.cost is None
        if is_uncounted and run.max_cost_usd is not None:
            self._cap_reason = "The cost of a reply is unknown, so the cost cap cannot be kept."
        return attempt

    def _release(self, run: Run, released: list[_Held]) -> None:
        for held in released:
            graded = [attempt for attempt in held.attempts.values() if attempt.outcome != PENDING]
            if len(graded) == held.result.attempts_wanted:
                finalize_result(held.result, sorted(graded, key=lambda attempt: attempt.number))
                add_to_totals(run, held.result)
        if released:
            Lease.objects.filter(pk__in=[held.result.pk for held in released]).delete()

    def _watch_cost(self, run: Run) -> None:
        if run.max_cost_usd is not None and run.known_cost_usd >= run.max_cost_usd:
            self._cap_reason = f"It reached its cost cap of ${run.max_cost_usd:g}."
        if self._cap_reason:
            self._bench.wind_down.set()

    def _claim(self, run: Run) -> list[PendingResult]:
        room = leases.share(run) - len(self._held)
        results = leases.claim(run, self._holder, room) if room > 0 else []
        if fatal := [result.pk for result in results if result.lost_claims >= MOST_LOST_CLAIMS]:
            Lease.objects.filter(pk__in=fatal).delete()
            fail_pending(run, fatal, _KILLS_WORKERS)
        results = [result for result in results if result.pk not in fatal]
        if not results:
            return []
        stored: dict[int, dict[int, Attempt]] = {result.pk: {} for result in results}
        by_id = {result.pk: result for result in results}
        for attempt in Attempt.objects.filter(result__in=results).prefetch_related("trace"):
            attempt.result = by_id[attempt.result_id]
            stored[attempt.result_id][attempt.number] = attempt
        return [self._hold(run, result, stored[result.pk]) for result in results]

    def _hold(self, run: Run, result: Result, attempts: dict[int, Attempt]) -> PendingResult:
        open_attempts = {}
        for number in range(1, result.attempts_wanted + 1):
            attempt = attempts.get(number)
            if attempt is None or attempt.outcome == PENDING:
                trace = attempt.trace if attempt else None
                open_attempts[number] = answer_of(trace) if trace and trace.can_be_graded else None
        job = PendingResult(
            result_id=result.pk,
            case=self._bench.runtime.context.cases[result.case_key],
            user=self._bench.profiles[result.end_user] if result.end_user else None,
            open_attempts=open_attempts,
        )
        self._held[result.pk] = _Held(job, result, attempts)
        return job

    def _end_if_due(self, run: Run) -> None:
        if not run.pending:
            end_run(run, Run.Status.FINISHED)
            self._on_finish(run, self._bench.runtime.connections)
        elif self._stop_reason:
            end_run(run, Run.Status.STOPPED, self._stop_reason)
        elif self._cap_reason and not self._held:
            end_run(run, Run.Status.STOPPED, self._cap_reason)
