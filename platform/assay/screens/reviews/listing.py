"""The problems that reviews have found, the reviews themselves, and the button that starts one."""

from typing import Any

from django.http import HttpResponse

from assay.client.models.reviews import ReviewOptions
from assay.screens.base import WorkspaceScreen
from feedback.reviews.problems import list_problems, summary_of
from feedback.reviews.starting import KIND, list_reviews, report_of, start_review
from workspaces.providers import has_model
from workspaces.schedules.editing import read_schedule
from workspaces.settings.store import read_connections

VIEWS = {"open": "Open problems", "over": "Past problems", "history": "Reports"}
ON_A_PAGE = 20


class Reviews(WorkspaceScreen):
    title = "Reviews"
    nav = "reviews"
    template = "screens/reviews/list.html"

    def page(self) -> dict[str, Any]:
        workspace, asked = self.workspace, self.request.GET.get("show", "")
        view, reviews = asked if asked in VIEWS else "open", list_reviews(workspace)
        latest = reviews.first()
        if view == "history":
            page = self.paginate(reviews, ON_A_PAGE)
            listed: dict[str, Any] = {"reviews": [(job, report_of(job)) for job in page]}
        else:
            page = self.paginate(list_problems(workspace, is_open=view == "open"), ON_A_PAGE)
            listed = {"problems": [summary_of(problem) for problem in page]}
        return listed | {
            "view": view,
            "views": VIEWS,
            "page": page,
            "latest": latest,
            "report": report_of(latest),
            "schedule": read_schedule(workspace, KIND),
            "has_model": has_model(self.read_context(), read_connections(workspace)),
        }

    def on_review(self, *, everything: bool = False) -> HttpResponse:
        job = start_review(self.workspace, ReviewOptions(everything=everything), by=self.user)
        return self.go(self.url("review", job.pk, v=None))

    def on_review_everything(self) -> HttpResponse:
        return self.on_review(everything=True)
