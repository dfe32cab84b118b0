"""Records the gate's decisions. Call these with the workspace locked."""

from django.utils import timezone

from assay.core.errors import Refused
from assay.core.verdicts import Outcome
from evals import notifications
from evals.gate.rules import (
    check_may_go_live,
    check_rows_are_safe,
    conditions_of,
    excuses_hold,
    unresolved_failure,
)
from evals.models import Deployment, Run
from workspaces.accounts import audit_log
from workspaces.accounts.access import is_admin_named
from workspaces.models import Checks, Environment, Version

Status = Deployment.Status


def conclude(run: Run) -> None:
    """Decides what a gate's run was for. A decision that has been made is never touched."""
    if run.trigger == Run.Trigger.SAVE:
        _conclude_checks(run)
    if run.trigger == Run.Trigger.RETEST and run.status == Run.Status.FINISHED:
        _conclude_retest(run)
    for deployment in run.deployments.filter(status=Status.RUNNING):
        if run.outcome is Outcome.PASSED:
            go_live(deployment)
        else:
            end_deployment(deployment, Status(run.outcome.value), tally(run))


def go_live(deployment: Deployment) -> None:
    """The one place that changes what an environment serves."""
    environment = Environment.objects.get(pk=deployment.environment_id)
    version = Version.objects.get(pk=deployment.version_id)
    newer = environment.deployments.filter(pk__gt=deployment.pk, status=Status.DEPLOYED).first()
    if newer:
        end_deployment(
            deployment, Status.SUPERSEDED, f"A later deployment, of {newer.version}, went first."
        )
        return
    try:
        check_requester(deployment)
        check_may_go_live(
            version,
            environment,
            approved=deployment.approved,
            is_emergency=bool(deployment.seconded_by),
        )
        _check_tests_hold(deployment, version, environment)
    except Refused as refusal:
        end_deployment(deployment, Status.BLOCKED, refusal.message)
        return
    deployment.replaced, environment.live = environment.live, version
    environment.save(update_fields=["live"])
    detail = tally(deployment.run) if deployment.run else _untested(version)
    if deployment.seconded_by:
        why = f"Emergency, approved by {deployment.seconded_by}: {deployment.emergency_reason}"
        detail = f"{why.rstrip('.')}. {detail}"
    end_deployment(deployment, Status.DEPLOYED, detail)


def check_requester(deployment: Deployment) -> None:
    if not is_admin_named(deployment.requested_by, deployment.environment.workspace):
        raise Refused(
            f"The request lapsed, since {deployment.requested_by} is no longer an admin here. "
            "An admin must ask again."
        )


def tally(run: Run) -> str:
    counts = {
        "failed": run.failed,
        "without a verdict": run.error,
        "to review": run.needs_review,
        "not run": run.pending,
    }
    others = "".join(f", {count} {words}" for words, count in counts.items() if count)
    row_security = " The row-security check failed." if run.row_security_problems else ""
    excused = f" Of those, {run.excused} did not block." if run.excused else ""
    return f"{run.passed} of {run.total} passed{others} in run {run.pk}.{excused}{row_security}"


def _check_tests_hold(deployment: Deployment, version: Version, environment: Environment) -> None:
    if deployment.conditions != conditions_of(version, environment):
        raise Refused("The environment's connections or end users changed during the tests.")
    if deployment.run and deployment.seconded_by:
        check_rows_are_safe(deployment.run)
    elif deployment.run and not excuses_hold(deployment.run, version, environment):
        raise Refused("What excused its failures no longer does. Deploy it again.")
    is_declared = environment.state == Environment.State.DECLARED
    if deployment.run is None and is_declared and environment.tests_on_deploy:
        raise Refused(f"'{environment}' has come to require tests. Deploy it again.")


def _untested(version: Version) -> str:
    if failure := unresolved_failure(version):
        return f"It went live unverified, and failed in {failure.environment} in run {failure.pk}."
    if version.checks == Checks.PASSED:
        return "It passed its checks on save, and was not tested here."
    return "It went live unverified."


def _conclude_checks(run: Run) -> None:
    checks = Checks(run.outcome.value)
    if Version.objects.filter(runs=run, checks=Checks.RUNNING).update(checks=checks):
        summary = f"Checks of {run.version} {run.outcome.verb}. {tally(run)}"
        audit_log.record(run.workspace, run.started_by, "version.checked", summary)
        assert run.version
        notifications.announce(run.version, summary, event="checks", status=checks, run=run)


def _conclude_retest(run: Run) -> None:
    assert run.version
    status, verb, place = run.outcome.value, run.outcome.verb, str(run.environment)
    summary = f"The tests of {run.version} on the new connections of {place} {verb}. {tally(run)}"
    audit_log.record(run.workspace, run.started_by, f"retest.{status}", summary)
    send = notifications.queue_message if run.outcome is Outcome.PASSED else notifications.alert
    facts = {"version": run.version.number, "environment": place, "run": run.pk}
    send(run.workspace, summary, event="retest", status=status, **facts)


def end_deployment(deployment: Deployment, status: str, detail: str) -> None:
    deployment.status, deployment.detail, deployment.ended_at = status, detail, timezone.now()
    deployment.save()
    version, environment = deployment.version, deployment.environment
    verb = "is live in" if status == Status.DEPLOYED else "did not go live in"
    summary = f"{version} {verb} {environment}. {detail}"
    approvals = [f"approved: {change}" for change in deployment.approved]
    action = f"deployment.{status}"
    audit_log.record(version.workspace, deployment.requested_by, action, summary, approvals)
    notifications.announce(
        version,
        summary,
        event="emergency" if deployment.emergency_reason else "deployment",
        status=status,
        run=deployment.run,
        environment=environment.name,
    )
