from django.urls import path

from assay.screens.graders.views import GraderComparison, Graders, GraderScreen

urlpatterns = [
    path("graders/", Graders.as_view(), name="graders"),
    path("graders/new/", GraderScreen.as_view(), name="new_grader"),
    path("graders/compare/", GraderComparison.as_view(), name="compare_graders"),
    path("graders/<int:grader>/", GraderScreen.as_view(), name="grader"),
]
