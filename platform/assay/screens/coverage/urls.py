from django.urls import path

from assay.screens.coverage.dbt import DbtScreen
from assay.screens.coverage.gaps import CoverageScreen

urlpatterns = [
    path("coverage/", CoverageScreen.as_view(), name="coverage"),
    path("coverage/dbt/", DbtScreen.as_view(), name="dbt"),
]
