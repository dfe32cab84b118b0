from django.urls import path

from assay.screens.overview.views import OverviewScreen

urlpatterns = [path("", OverviewScreen.as_view(), name="overview")]
