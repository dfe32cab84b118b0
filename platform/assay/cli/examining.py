"""Explains and probes a run in the terminal, once its verdicts are stored."""

from contextlib import suppress
from threading import Event

from django.db import transaction

from assay import limits
from assay.cli.output import say, warn
from assay.cli.progress import on_interrupt
from assay.errors import AssayError, Cancelled
from assay.wording import counted
from evals.evaluator.verdict import Sequel
from evals.insights.examining import Examiner
from evals.insights.waiting import connections_of, count_waiting, queue_insights
from evals.models import Run
from evals.runs.workers import any_worker_is_alive
from workspaces.settings.connections import Connections


def examine_here(run: Run, connections: Connections | None, *, probe: bool) -> Run:
    """Without `probe`, it gives explanations a moment, and leaves the rest to a living worker."""
    counts, cancel = count_waiting(run), Event()
    if not counts:
        return run
    try:
        connections = connections or connections_of(run)
        with suppress(Cancelled), on_interrupt(cancel.set):
            if probe:
                _examine_all(Examiner(run, connections, cancel), counts)
            elif Sequel.EXPLANATION in counts:
                with Examiner(run, connections, cancel) as examiner:
                    seconds = limits.TERMINAL_EXPLANATION_SECONDS
                    examiner.work(Sequel.EXPLANATION, seconds=seconds, hurried=True)
    except AssayError as error:
        warn(f"The verdicts stand, but not all were explained or probed. {error.message}")
        return run
    if not cancel.is_set() and any_worker_is_alive():
        with transaction.atomic():
            run = run.locked()
            queue_insights(run, connections)
    return run


def _examine_all(examiner: Examiner, counts: dict[str, int]) -> None:
    with examiner:
        examiner.work(Sequel.EXPLANATION)
        if passes := counts.get(Sequel.PROBE):
            say(f"Probing {counted(passes, 'passing answer')}.", stderr=True)
            examiner.work(Sequel.PROBE)
