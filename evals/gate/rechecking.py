"""Runs again the cases of a gate that ended only in errors, or was stopped."""

from django.db import transaction

from assay.errors import Refused
from evals.gate.decision import check_requester
from evals.gate.deploying import find_environment
from evals.gate.rules import check_may_go_live, conditions_of
from evals.models import Deployment, Run
from evals.runs.ending import reopen_errors
from evals.runs.starting import check_can_run
from evals.runs.subject import Subject, version_subject
from workspaces.models import Checks, Role, Version
from workspaces.people import audit
from workspaces.people.access import Actor, require
from workspaces.providers import agent_provider_address


@transaction.atomic
def recheck_version(version: Version, *, by: Actor) -> Run:
    workspace = version.workspace.locked()
    require(by, Role.EDITOR, workspace, to="run checks again")
    version = workspace.versions.get(pk=version.pk)
    if version.checks == Checks.RUNNING:
        raise _still_running(version.runs.get(trigger=Run.Trigger.SAVE))
    if version.checks != Checks.ERROR:
        raise _nothing_to_recheck(f"The checks of {version} are '{version.checks}'.")
    run, subject = version.runs.get(trigger=Run.Trigger.SAVE), version_subject(version)
    if run.warehouse != subject.connections.warehouse.address:
        raise Refused("The warehouse has changed since these checks began. Save a new version.")
    if run.provider != agent_provider_address(subject.context, subject.connections):
        raise Refused("The model's address has changed since these checks began. Save again.")
    version.checks = Checks.RUNNING
    version.save(update_fields=["checks"])
    return _reopen(run, subject, by)


@transaction.atomic
def recheck_deployment(version: Version, environment_name: str, *, by: Actor) -> Deployment:
    workspace = version.workspace.locked()
    require(by, Role.ADMIN, workspace, to="run a deployment's tests again")
    environment = find_environment(workspace, environment_name)
    deployment = environment.deployments.filter(version=version).first()
    if deployment is None:
        raise _nothing_to_recheck(f"{version} was never deployed to '{environment}'.")
    if deployment.status == Deployment.Status.RUNNING and deployment.run:
        raise _still_running(deployment.run)
    if deployment.status != Deployment.Status.ERROR or deployment.run is None:
        raise _nothing_to_recheck(f"The deployment of {deployment} is '{deployment.status}'.")
    version = deployment.version
    if environment.deployments.filter(pk__gt=deployment.pk, status=Deployment.Status.DEPLOYED):
        raise Refused(f"A later deployment has gone live in '{environment}'. Deploy it afresh.")
    check_requester(deployment)
    check_may_go_live(version, environment, approved=deployment.approved)
    if deployment.conditions != conditions_of(version, environment):
        raise Refused("The environment's connections or end users have changed. Deploy it afresh.")
    deployment.status, deployment.detail, deployment.ended_at = Deployment.Status.RUNNING, "", None
    deployment.run = _reopen(deployment.run, version_subject(version, environment), by)
    deployment.save()
    return deployment


def _reopen(run: Run, subject: Subject, by: Actor) -> Run:
    check_can_run(subject)
    run = run.locked()
    # Fresh connections, since a mended key or password is often the cure.
    reopen_errors(run, subject.connections)
    summary = f"Ran again the cases of run {run.pk} that had no verdict"
    audit.record(run.workspace, by.username, "run.rechecked", summary)
    return run


def _still_running(run: Run) -> Refused:
    return Refused(
        f"Run {run.pk} has not ended. If the command that started it was killed, continue it with "
        f"`assay run {run.workspace} --resume {run.pk}`.",
        code="nothing_to_recheck",
    )


def _nothing_to_recheck(state: str) -> Refused:
    return Refused(
        f"{state} Only checks that ended without a verdict can be run again.",
        code="nothing_to_recheck",
    )
