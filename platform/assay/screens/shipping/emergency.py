"""The dialog in which an admin asks to deploy past a failed gate."""

from typing import Any

from assay.errors import Refused
from assay.screens.shipping.deploying import DeployVersion
from evals.gate.emergency import failed_gate, request_emergency
from evals.models import Deployment
from workspaces.models import Version


class RequestEmergency(DeployVersion):
    body = "screens/shipping/parts/emergency.html"

    def page(self) -> dict[str, Any]:
        page = super().page() | {"title": f"Deploy {self.chosen} in an emergency"}
        try:
            return page | {"progress": self.progress(failed_gate(self.chosen, self.environment))}
        except Refused as refusal:
            return page | {"obstacle": refusal.message}

    def request_it(self, version: Version, approved: list[str]) -> Deployment:
        reason = self.request.POST.get("reason", "")
        return request_emergency(
            version, self.environment.name, reason=reason, approved=approved, by=self.user
        )
