"""Drives a run in the terminal, with a progress bar. Ctrl-C stops it and keeps what is done."""

from assay.cli.examining import examine_here
from assay.cli.output import say, warn
from assay.cli.progress import Tally, on_interrupt, showing_progress
from assay.wording import counted
from evals.gate import webhook
from evals.models import Run
from evals.runs.driver import Driver
from workspaces.models import Workspace
from workspaces.settings.connections import Connections


def drive_here(run: Run, *, probe: bool = False) -> Run:
    """With `probe`, it also waits for every probe and explanation."""
    if not run.is_running:
        return examine_here(run, None, probe=True) if probe else run
    connections = Connections.unsealed(run.sealed_connections)  # Finishing forgets them.
    run = _drive(run)
    is_finished = run.status == Run.Status.FINISHED
    return examine_here(run, connections, probe=probe) if is_finished else run


def _drive(run: Run) -> Run:
    say(f"Run {run.pk}: {counted(run.pending, 'case')} to go.", stderr=True)
    with showing_progress(_tally(run)) as show:
        driver = Driver(run, on_progress=lambda now: show(_tally(now)))
        with on_interrupt(lambda: driver.stop("Interrupted.")):
            return driver.drive()


def send_webhooks(workspace: Workspace) -> None:
    for problem in webhook.send_due(workspace):
        warn(f"{problem} A worker will try again.")


def _tally(run: Run) -> Tally:
    return Tally(run.passed, run.failed, run.error, run.pending, run.seconds)
