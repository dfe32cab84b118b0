from typing import Any

from django.apps import AppConfig


class EvalsConfig(AppConfig):
    name = "evals"
    verbose_name = "Tests"

    def ready(self) -> None:
        from workspaces.context.signals import evaluator_changed

        evaluator_changed.connect(_apply_threshold)


def _apply_threshold(**sent: Any) -> None:
    # Imported late, so that a command which only reads does not load the SQL parser.
    from evals.runs.threshold import apply_threshold

    apply_threshold(sent["workspace"], sent["settings"])
