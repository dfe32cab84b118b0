from django.urls import path

from assay.screens.reviews.listing import Reviews
from assay.screens.reviews.problem import ProblemScreen
from assay.screens.reviews.report import ReviewScreen
from assay.screens.reviews.settings import ReviewSettings

urlpatterns = [
    path("reviews/", Reviews.as_view(), name="reviews"),
    path("reviews/settings/", ReviewSettings.as_view(), name="review_settings"),
    path("reviews/<int:job>/", ReviewScreen.as_view(), name="review"),
    path("problems/<int:problem>/", ProblemScreen.as_view(), name="problem"),
]
