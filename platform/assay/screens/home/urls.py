from django.urls import path

from assay.screens.base import Screen

urlpatterns = [
    path("", Screen.as_view(template="screens/base.html"), name="index"),
    path("organizations/", Screen.as_view(template="screens/base.html"), name="organizations"),
]
