from typing import Any

from django.apps import AppConfig
from django.db import transaction
from django.db.models.signals import post_save


class FeedbackConfig(AppConfig):
    name = "feedback"

    def ready(self) -> None:
        from workspaces.signals import traces_recorded

        traces_recorded.connect(_grade_in_the_background)
        post_save.connect(_review_early, sender="feedback.Feedback")


def _grade_in_the_background(**sent: Any) -> None:
    # Imported late, so that a command which only reads does not load the model client.
    from feedback.graders.sampling import grade_new_traces

    grade_new_traces(sent["workspace"], sent["traces"], sent["context"])


def _review_early(instance: Any, **sent: Any) -> None:
    from feedback.reviews.services import review_early_if_due

    if instance.is_good is False:
        transaction.on_commit(lambda: review_early_if_due(instance.trace.workspace), robust=True)
