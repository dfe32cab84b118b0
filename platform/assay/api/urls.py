from importlib import import_module
from pkgutil import iter_modules

from django.urls import path, re_path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

from assay.api import routes
from assay.api.errors import no_such_route

ROUTES = [
    route
    for module in iter_modules(routes.__path__)
    for route in import_module(f"{routes.__name__}.{module.name}").urlpatterns
]
urlpatterns = [
    *ROUTES,
    path("schema/", SpectacularAPIView.as_view(), name="api_schema"),
    path("docs/", SpectacularSwaggerView.as_view(url_name="api_schema"), name="api_docs"),
    re_path("", no_such_route),
]
