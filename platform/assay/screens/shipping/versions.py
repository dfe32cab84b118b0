"""The saved versions: their list, one of them, and the difference between any two contexts."""

from functools import cached_property
from typing import Any

from django.http import HttpResponse

from assay.screens.shipping.base import DRAFT, NOTHING, ShippingScreen, bulk_last, side
from evals.gate.history import current_environments, deployment_history, version_states
from evals.gate.outlook import obstacle_to
from evals.gate.rechecking import recheck_version
from evals.runs.ending import stop_run
from evals.runs.tasks import enqueue
from workspaces.context.comparing import Side, changes_between
from workspaces.models import Environment, Version

DEPLOYMENTS_SHOWN = 20


class VersionList(ShippingScreen):
    title = "Versions"
    nav = "versions"
    template = "screens/shipping/versions.html"
    fragment = "screens/shipping/parts/version_list.html"

    def page(self) -> dict[str, Any]:
        page = self.paginate(self.workspace.versions.defer("cautions"))
        states = version_states(self.workspace, page)
        return {"page": page, "states": states, "is_busy": any(s.is_busy for s in states)}


class VersionScreen(ShippingScreen):
    nav = "versions"
    template = "screens/shipping/version.html"
    fragment = "screens/shipping/parts/version_status.html"

    @cached_property
    def shown(self) -> Version:
        return self.find_version(self.kwargs["number"])

    def page(self) -> dict[str, Any]:
        (state,) = version_states(self.workspace, [self.shown])
        history = deployment_history(self.workspace).filter(version=self.shown)
        status = {
            "title": str(self.shown),
            "shown": self.shown,
            "state": state,
            "progress": self.progress(state.run),
            "targets": self._targets(state.live_in) if self.is_admin else [],
            "deployments": history[:DEPLOYMENTS_SHOWN],
        }
        if self.is_htmx:
            return status
        previous = self.workspace.versions.filter(number__lt=self.shown.number).first()
        changes = changes_between(previous, self.shown)
        first_changes = self.first_changes(changes, side(previous), side(self.shown))
        return {**status, **first_changes, "previous": previous}

    def on_recheck(self) -> HttpResponse:
        enqueue(recheck_version(self.shown, by=self.user))
        return self.go(self.request.get_full_path())

    def on_stop(self) -> HttpResponse:
        (state,) = version_states(self.workspace, [self.shown])
        if state.run:
            stop_run(state.run, by=self.user)
        return self.go(self.request.get_full_path())

    def _targets(self, live_in: list[Environment]) -> list[Environment]:
        others = [each for each in current_environments(self.workspace) if each not in live_in]
        return [each for each in others if not obstacle_to(self.shown, each)]


class Compare(ShippingScreen):
    title = "Compare"
    nav = "versions"
    template = "screens/shipping/compare.html"

    def page(self) -> dict[str, Any]:
        numbers = list(self.workspace.versions.values_list("number", flat=True))
        sides = {DRAFT: "Draft", **{str(n): f"v{n}" for n in numbers}, NOTHING: "An empty context"}
        before = self.request.GET.get("before", str(numbers[0]) if numbers else NOTHING)
        after = self.request.GET.get("after", DRAFT)
        changes = changes_between(self._side(before), self._side(after))
        page = self.paginate(bulk_last(changes))
        return {"sides": sides, "before": before, "after": after, "page": page}

    def _side(self, name: str) -> Side:
        if name == DRAFT:
            return self.workspace
        return None if name == NOTHING else self.find_version(name)
