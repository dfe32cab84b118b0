from django.conf import settings
from django.urls import include, path
from django.views.generic import RedirectView

from assay.screens.site import site

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", site.urls),
    path("api/v1/", include("assay.api.urls")),
]
if settings.ASSAY_OIDC_ISSUER:
    urlpatterns.append(path("oidc/", include("assay.screens.oidc")))
