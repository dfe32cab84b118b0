from django.urls import path

from assay.screens.evaluator.views import EvaluatorScreen

urlpatterns = [path("evaluator/", EvaluatorScreen.as_view(), name="evaluator")]
