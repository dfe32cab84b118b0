"""Grades a run's stored answers again, as a new run. The agent is never asked."""

from collections.abc import Iterator, Sequence

from django.db import transaction

from assay.errors import InvalidInput
from assay.verdicts import Outcome, Reason
from evals.models import Attempt, Result, Run
from evals.runs.starting import check_can_run
from evals.runs.subject import Subject
from workspaces.context.context import Kind
from workspaces.context.draft import read_draft_items
from workspaces.context.evaluator import EvaluatorSettings
from workspaces.context.snapshots import read_snapshot, take_snapshot
from workspaces.models import Role
from workspaces.people.access import Actor, require
from workspaces.providers import with_models_in_force
from workspaces.settings.end_users import Profile
from workspaces.settings.store import environment_connections, read_connections


@transaction.atomic
def regrade_run(run: Run, *, by: Actor) -> Run:
    """A run, ready for a driver, that applies the draft's evaluator to this one's answers."""
    workspace = run.workspace
    require(by, Role.EDITOR, workspace, to="re-grade a run")
    run = run.locked()
    if run.is_running:
        raise InvalidInput(f"Run {run.pk} is still running. Re-grade it when it has ended.")
    answers = _stored_answers(run)
    if not answers:
        raise InvalidInput(f"Run {run.pk} holds no answers to grade.")
    settings = read_draft_items(workspace, [Kind.EVALUATOR]).evaluator
    subject = grading_subject(run, settings)
    check_can_run(subject, asks_agent=False)
    regrade = workspace.runs.create(
        trigger=Run.Trigger.REGRADE,
        regrades=run,
        version=run.version,
        environment=run.environment,
        started_by=by.username,
        snapshot=take_snapshot(workspace, subject.context),
        sealed_connections=subject.connections.sealed(),
        warehouse=run.warehouse,
        end_users=run.end_users,
        evaluator=settings.as_json(),
        is_whole_suite=run.is_whole_suite,
        agent=run.agent,
        evaluator_model=judge.name if (judge := subject.context.models.evaluator) else "",
        leniency=run.leniency,
        baseline=run.baseline,
        builds=run.builds,
        attempts=run.attempts,
        concurrency=subject.concurrency,
        total=run.total,
    )
    _copy_results(run, regrade, answers)
    return regrade


def grading_subject(
    run: Run, settings: EvaluatorSettings, *, leaving_out: Sequence[Kind] = ()
) -> Subject:
    """What the run tested, with its own cases, rules and end users, under another evaluator."""
    workspace = run.workspace
    connections = (
        environment_connections(run.environment) if run.environment else read_connections(workspace)
    )
    if connections.warehouse.address != run.warehouse:
        raise InvalidInput(
            f"The warehouse has changed since run {run.pk}, so its answers cannot be graded on "
            "the same data. Run the cases again."
        )
    evaluator = {Kind.EVALUATOR.value: settings.as_json()}
    # The default model is today's, which may follow the draft's agent.
    today = read_draft_items(workspace, [Kind.AGENT]).changed(evaluator)
    tested = read_snapshot(run.snapshot, leaving_out=leaving_out)
    models = tested.models.but(evaluator=with_models_in_force(today, connections).models.evaluator)
    return Subject(
        context=tested.changed({**evaluator, Kind.MODELS.value: models.as_json() or None}),
        connections=connections,
        profiles={each["name"]: Profile(**each) for each in run.end_users},
        concurrency=workspace.concurrency,
        version=run.version,
        environment=run.environment,
    )


def _stored_answers(run: Run) -> dict[tuple[int, int], int]:
    """The id of each answer's trace, by result and attempt."""
    answered = Attempt.objects.filter(
        result__run=run, trace__error="", trace__is_abridged=False
    ).order_by()
    rows = answered.values_list("result", "number", "trace")
    return {(result, number): trace for result, number, trace in rows}


def _copy_results(run: Run, regrade: Run, answers: dict[tuple[int, int], int]) -> None:
    kept = ("case_key", "case_id", "end_user", "allowance", "attempts_wanted", "passes_needed")
    copies = {
        fields.pop("pk"): Result(run=regrade, workspace_id=run.workspace_id, **fields)
        for fields in run.results.values("pk", *kept)
    }
    Result.objects.bulk_create(copies.values(), batch_size=1000)
    Attempt.objects.bulk_create(_attempts(run, copies, answers), batch_size=1000)


def _attempts(
    run: Run, copies: dict[int, Result], answers: dict[tuple[int, int], int]
) -> Iterator[Attempt]:
    for original, result in copies.items():
        for number in range(1, result.attempts_wanted + 1):
            attempt = Attempt(
                result=result, number=number, trace_id=answers.get((original, number))
            )
            if attempt.trace_id is None:
                # Left pending, a driver would put the question to the agent.
                attempt.outcome, attempt.reason = Outcome.ERROR, Reason.AGENT_UNAVAILABLE
                attempt.detail = f"Run {run.pk} holds no answer to grade."
            yield attempt
