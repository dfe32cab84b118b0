from typing import Any

from django.apps import AppConfig


class EvalsConfig(AppConfig):
    name = "evals"
    verbose_name = "Tests"

    def ready(self) -> None:
        from workspaces.drafts.signals import evaluator_changed
        from workspaces.signals import connections_changed, roles_changed

        evaluator_changed.connect(_apply_threshold)
        connections_changed.connect(_start_retests)
        roles_changed.connect(_end_lapsed_requests)


def _apply_threshold(**sent: Any) -> None:
    # Imported late, so that a command which only reads does not load the SQL parser.
    from evals.runs.regrade import apply_threshold

    apply_threshold(sent["workspace"], sent["settings"])


def _end_lapsed_requests(**sent: Any) -> None:
    from evals.gate.emergency import end_lapsed_requests

    end_lapsed_requests(sent["organization"])


def _start_retests(**sent: Any) -> None:
    from evals.gate.retests import start_retests

    start_retests(sent["workspace"], after_errors=True, by=sent["by"])
