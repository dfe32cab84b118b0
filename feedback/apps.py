from typing import Any

from django.apps import AppConfig


class FeedbackConfig(AppConfig):
    name = "feedback"

    def ready(self) -> None:
        from workspaces.signals import traces_recorded

        traces_recorded.connect(_grade_in_the_background)


def _grade_in_the_background(**sent: Any) -> None:
    # Imported late, so that a command which only reads does not load the model client.
    from feedback.graders.background import grade_new_traces

    grade_new_traces(sent["workspace"], sent["traces"], sent["context"])
