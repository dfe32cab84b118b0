"""A workspace's versions, and what is live."""

from typing import Any

from django.db.models import QuerySet

from evals.gate.live_tests import LiveTests, live_tests
from evals.models import Deployment
from workspaces.models import Environment, Workspace

DEPLOYMENTS_LISTED = 50


def status_document(workspace: Workspace) -> dict[str, Any]:
    environments = workspace.environments.exclude(state=Environment.State.REMOVED)
    deployments = Deployment.objects.filter(environment__workspace=workspace)
    emergencies = set(went_past_the_gate(deployments).values_list("version", flat=True))
    return {
        "id": str(workspace.uuid),
        "workspace": workspace.name,
        "organization": workspace.organization.name,
        "versions": [
            {
                "number": version.number,
                "checks": version.checks,
                "note": version.note,
                "emergency": version.pk in emergencies,
                "saved_by": version.saved_by,
                "saved_at": version.saved_at.isoformat(),
            }
            for version in workspace.versions.order_by("number")
        ],
        "live": dict(environments.values_list("name", "live__number")),
        "live_tests": {
            tests.environment.name: live_tests_document(tests)
            for tests in live_tests(environments.select_related("live")).values()
        },
        "deployments": [
            deployment_document(deployment)
            for deployment in deployments.select_related("environment", "version")[
                :DEPLOYMENTS_LISTED
            ]
        ],
    }


def live_tests_document(tests: LiveTests) -> dict[str, Any]:
    return {"state": tests.state, "run": tests.run.pk if tests.run else None, "detail": str(tests)}


def went_past_the_gate(deployments: QuerySet[Deployment]) -> QuerySet[Deployment]:
    return deployments.filter(status=Deployment.Status.DEPLOYED).exclude(seconded_by="")


def deployment_document(deployment: Deployment) -> dict[str, Any]:
    return {
        "id": deployment.pk,
        "version": deployment.version.number,
        "environment": deployment.environment.name,
        "status": deployment.status,
        "detail": deployment.detail,
        "rollback": deployment.is_rollback,
        "run": deployment.run_id,
        "approved": deployment.approved,
        "emergency_reason": deployment.emergency_reason or None,
        "seconded_by": deployment.seconded_by or None,
        "requested_by": deployment.requested_by,
        "requested_at": deployment.requested_at.isoformat(),
    }
