from django.urls import path

from assay.screens.blame.finding import BlameScreen
from assay.screens.blame.starting import NewBlame

urlpatterns = [
    path("blame/", NewBlame.as_view(), name="new_blame"),
    path("blame/<int:job>/", BlameScreen.as_view(), name="blame"),
]
