"""Drives a run in the terminal, with a progress bar. Ctrl-C stops it and keeps what is done."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from assay.cli.output import say, warn
from assay.wording import counted
from evals.gate import webhook
from evals.models import Run
from evals.runs.driver import Driver
from workspaces.models import Workspace

LOGGED_STEPS = 10


def drive_here(run: Run) -> Run:
    if not run.is_running:
        return run
    say(f"Run {run.pk}: {counted(run.pending, 'case')} to go.", stderr=True)
    with (_bar if sys.stderr.isatty() else _log_lines)(run) as on_progress:
        driver = Driver(run, on_progress=on_progress)
        with _on_interrupt(lambda: driver.stop("Interrupted.")):
            return driver.drive()


def send_webhooks(workspace: Workspace) -> None:
    for problem in webhook.send_due(workspace):
        warn(f"{problem} A worker will try again.")


def _tally(run: Run) -> str:
    return f"{run.passed} passed, {run.failed} failed, {counted(run.error, 'error')}"


@contextmanager
def _bar(run: Run) -> Iterator[Callable[[Run], None]]:
    columns = (
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=run.total)
        yield lambda now: progress.update(
            task, completed=now.total - now.pending, description=_tally(now)
        )


@contextmanager
def _log_lines(run: Run) -> Iterator[Callable[[Run], None]]:
    """For a pipeline's log: a line for each tenth of the run, and at most one in five seconds."""
    logged_step, logged_at = 0, run.seconds

    def log(now: Run) -> None:
        nonlocal logged_step, logged_at
        done = now.total - now.pending
        step = done * LOGGED_STEPS // now.total
        if step > logged_step and now.seconds > logged_at + 5:
            logged_step, logged_at = step, now.seconds
            say(f"{done}/{now.total}: {_tally(now)}", stderr=True)

    yield log


@contextmanager
def _on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    signals = (signal.SIGINT, signal.SIGTERM)
    earlier = [signal.signal(number, lambda *_: stop()) for number in signals]
    try:
        yield
    finally:
        for number, handler in zip(signals, earlier, strict=True):
            signal.signal(number, handler)
