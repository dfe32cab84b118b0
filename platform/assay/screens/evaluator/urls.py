from django.urls import path

from assay.screens.evaluator.constraints import Constraints
from assay.screens.evaluator.trust import Disagreements, Labels, Replay, Replays
from assay.screens.evaluator.views import EvaluatorScreen

urlpatterns = [
    path("evaluator/", EvaluatorScreen.as_view(), name="evaluator"),
    path("evaluator/disagreements/", Disagreements.as_view(), name="disagreements"),
    path("evaluator/constraints/", Constraints.as_view(), name="constraints"),
    path("evaluator/labels/", Labels.as_view(), name="labels"),
    path("evaluator/replays/", Replays.as_view(), name="replays"),
    path("evaluator/replays/<int:job>/", Replay.as_view(), name="replay"),
]
