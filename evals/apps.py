from typing import Any

from django.apps import AppConfig


class EvalsConfig(AppConfig):
    name = "evals"
    verbose_name = "Tests"

    def ready(self) -> None:
        from workspaces.context.signals import evaluator_changed
        from workspaces.signals import roles_changed

        evaluator_changed.connect(_apply_threshold)
        roles_changed.connect(_end_lapsed_requests)


def _apply_threshold(**sent: Any) -> None:
    # Imported late, so that a command which only reads does not load the SQL parser.
    from evals.runs.threshold import apply_threshold

    apply_threshold(sent["workspace"], sent["settings"])


def _end_lapsed_requests(**sent: Any) -> None:
    from evals.gate.emergency import end_lapsed_requests

    end_lapsed_requests(sent["organization"])
