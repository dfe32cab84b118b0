"""The answers of a run that are still to be explained or probed, and the jobs that see to them."""

from django.db import transaction
from django.db.models import Count, QuerySet

from assay.core.errors import InvalidInput
from evals.evaluator.verdict import FollowUp
from evals.models import Attempt, Run
from evals.models.runs import PENDING
from workspaces.accounts.access import Actor, require
from workspaces.jobs.queue import enqueue_job
from workspaces.models import Job, Role
from workspaces.runtime.connections import Connections
from workspaces.settings.store import environment_connections, read_connections

KIND = "insights"


def waiting(run: Run) -> QuerySet[Attempt]:
    attempts = Attempt.objects.filter(result__run=run).exclude(awaits=FollowUp.NOTHING)
    return attempts.exclude(result__outcome=PENDING)


def count_waiting(run: Run) -> dict[str, int]:
    """How many results wait for each sequel."""
    by_sequel = waiting(run).order_by().values_list("awaits")
    return dict(by_sequel.annotate(Count("result", distinct=True)))


def activity(run: Run) -> str | None:
    job = run.insights_job
    if job is None or not job.is_open:
        return None
    return "probing" if job.arguments["step"] == FollowUp.PROBE else "explaining"


def connections_of(run: Run) -> Connections:
    """A finished run has forgotten its own, so today's stand in if they name the same warehouse."""
    if run.sealed_connections:
        return Connections.unsealed(run.sealed_connections)
    today = read_connections(run.workspace)
    connections = environment_connections(run.environment) if run.environment else today
    if connections.warehouse.address != run.warehouse:
        raise InvalidInput(
            f"Run {run.pk} used another warehouse than the workspace has now. Run the cases again."
        )
    return connections


@transaction.atomic
def request_insights(run: Run, *, by: Actor) -> Run:
    """Has a worker explain and probe whatever is left, even where the workspace does not probe."""
    require(by, Role.EDITOR, run.workspace, to="probe a run")
    run = run.locked()
    if run.is_running:
        raise InvalidInput(f"Run {run.pk} is still running. Probe it when it has ended.")
    job = run.insights_job
    if job and job.is_open and job.arguments["probes"]:
        return run
    if waiting(run).exists():
        queue_insights(run, connections_of(run), probes=True)
    return run


def queue_insights(run: Run, connections: Connections, *, probes: bool | None = None) -> None:
    """Queues the next step, if there is one. Call it with the run locked."""
    probes = run.evaluator.get("probe") != "off" if probes is None else probes
    counts = count_waiting(run)
    steps = [FollowUp.EXPLANATION, FollowUp.PROBE] if probes else [FollowUp.EXPLANATION]
    step = next(filter(counts.get, steps), None)
    if step is None:
        return
    needed = connections.replace(providers={}, agent_headers={}, webhook=None)
    run.insights_job = Job.objects.create(
        workspace_id=run.workspace_id,
        kind=KIND,
        arguments={"run": run.pk, "step": step, "probes": probes, "connections": needed.sealed()},
        started_by=run.started_by,
    )
    run.save(update_fields=["insights_job"])
    enqueue_job(run.insights_job)
