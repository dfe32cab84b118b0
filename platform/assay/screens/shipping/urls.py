from django.urls import path

from assay.screens.shipping.deploying import DeployVersion
from assay.screens.shipping.emergency import RequestEmergency
from assay.screens.shipping.environments import Environments, EnvironmentScreen
from assay.screens.shipping.saving import RestoreVersion, SaveVersion
from assay.screens.shipping.versions import Compare, VersionList, VersionScreen

urlpatterns = [
    path("versions/", VersionList.as_view(), name="versions"),
    path("versions/save/", SaveVersion.as_view(), name="save_version"),
    path("versions/compare/", Compare.as_view(), name="compare_versions"),
    path("versions/<int:number>/", VersionScreen.as_view(), name="version"),
    path("versions/<int:number>/restore/", RestoreVersion.as_view(), name="restore_version"),
    path("environments/", Environments.as_view(), name="environments"),
    path("environments/new/", EnvironmentScreen.as_view(), name="new_environment"),
    path("environment/<str:environment>/", EnvironmentScreen.as_view(), name="environment"),
    path("environment/<str:environment>/deploy/", DeployVersion.as_view(), name="deploy"),
    path("environment/<str:environment>/emergency/", RequestEmergency.as_view(), name="emergency"),
]
