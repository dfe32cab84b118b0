from django.urls import path

from assay.screens.cases.case import CaseScreen
from assay.screens.cases.editor import CompletionNames, EditCase, NewCase
from assay.screens.cases.suite import Cases
from assay.screens.cases.transfer import Export, Import

urlpatterns = [
    path("cases/", Cases.as_view(), name="cases"),
    path("cases/new/", NewCase.as_view(), name="new_case"),
    path("cases/names/", CompletionNames.as_view(), name="completion_names"),
    path("cases/import/", Import.as_view(), name="import_cases"),
    path("cases/export.<slug:format>", Export.as_view(), name="export_cases"),
    path("cases/edit/<path:key>/", EditCase.as_view(), name="edit_case"),
    path("case/<path:key>/", CaseScreen.as_view(), name="case"),
]
