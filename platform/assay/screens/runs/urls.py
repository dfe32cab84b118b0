from django.urls import path

from assay.screens.runs.compare import Compare
from assay.screens.runs.history import Results, RunCases, RunRow, Runs
from assay.screens.runs.result import ResultScreen
from assay.screens.runs.run import RunScreen
from assay.screens.runs.side_by_side import SideBySide
from assay.screens.runs.timing import Timing

urlpatterns = [
    path("runs/", Runs.as_view(), name="runs"),
    path("runs/<int:run>/", RunScreen.as_view(), name="run"),
    path("runs/<int:run>/row/", RunRow.as_view(), name="run_row"),
    path("runs/<int:run>/cases/", RunCases.as_view(), name="run_expansion"),
    path("runs/<int:run>/compare/", Compare.as_view(), name="compare_runs"),
    path("runs/side-by-side/", SideBySide.as_view(), name="side_by_side"),
    path("runs/schedule/", Timing.as_view(), name="run_schedule"),
    path("results/", Results.as_view(), name="results"),
    path("results/<int:result>/", ResultScreen.as_view(), name="result"),
]
