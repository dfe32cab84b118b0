"""The addresses of this app's screens and API routes."""

from django.urls import include, path

from feedback.builder.views import Builder
from feedback.graders.views import GraderComparison, Graders, GraderScreen
from feedback.proposals.views import EditProposal, Proposals, ProposalScreen
from feedback.ratings.views import Inbox, QualityScreen, TraceFeedback, TraceGrades
from feedback.reviews.views import ProblemScreen, Reviews, ReviewScreen, ReviewSettings

# Under /admin/w/<workspace>/.
urlpatterns = [
    path("feedback/", Inbox.as_view(), name="inbox"),
    path("feedback/quality/", QualityScreen.as_view(), name="quality"),
    path("traces/<int:trace>/feedback/", TraceFeedback.as_view(), name="trace_feedback"),
    path("traces/<int:trace>/grades/", TraceGrades.as_view(), name="trace_grades"),
    path("graders/", Graders.as_view(), name="graders"),
    path("graders/new/", GraderScreen.as_view(), name="new_grader"),
    path("graders/compare/", GraderComparison.as_view(), name="compare_graders"),
    path("graders/<int:grader>/", GraderScreen.as_view(), name="grader"),
    path("builder/", Builder.as_view(), name="builder"),
    path("builder/<int:chat>/", Builder.as_view(), name="builder_chat"),
    path("proposals/", Proposals.as_view(), name="proposals"),
    path("proposals/<int:proposal>/", ProposalScreen.as_view(), name="proposal"),
    path("proposals/<int:proposal>/edit/", EditProposal.as_view(), name="edit_proposal"),
    path("reviews/", Reviews.as_view(), name="reviews"),
    path("reviews/settings/", ReviewSettings.as_view(), name="review_settings"),
    path("reviews/<int:job>/", ReviewScreen.as_view(), name="review"),
    path("problems/<int:problem>/", ProblemScreen.as_view(), name="problem"),
]

# Under /api/v1/.
api_urlpatterns = [
    path("", include("feedback.builder.api")),
    path("", include("feedback.graders.api.graders")),
    path("", include("feedback.graders.api.gradings")),
    path("", include("feedback.proposals.api.findings")),
    path("", include("feedback.proposals.api.proposals")),
    path("", include("feedback.ratings.api")),
    path("", include("feedback.reviews.api")),
]
