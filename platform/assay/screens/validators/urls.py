from django.urls import path

from assay.screens.validators.views import Validators, ValidatorScreen

urlpatterns = [
    path("validators/", Validators.as_view(), name="validators"),
    path("validators/edit/", ValidatorScreen.as_view(), name="validator"),
]
