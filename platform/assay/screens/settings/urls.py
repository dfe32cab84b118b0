from django.urls import path

from assay.screens.settings.agent import AgentScreen
from assay.screens.settings.ci import CiScreen
from assay.screens.settings.gate import GateScreen
from assay.screens.settings.members import MembersScreen
from assay.screens.settings.models import ModelsScreen
from assay.screens.settings.privacy import PrivacyScreen
from assay.screens.settings.records import AuditLog, General
from assay.screens.settings.warehouse import WarehouseScreen

urlpatterns = [
    path("settings/warehouse/", WarehouseScreen.as_view(), name="warehouse_settings"),
    path("settings/agent/", AgentScreen.as_view(), name="agent_settings"),
    path("settings/models/", ModelsScreen.as_view(), name="model_settings"),
    path("settings/members/", MembersScreen.as_view(), name="members"),
    path("settings/ci/", CiScreen.as_view(), name="ci_settings"),
    path("settings/gate/", GateScreen.as_view(), name="gate_settings"),
    path("settings/privacy/", PrivacyScreen.as_view(), name="privacy_settings"),
    path("settings/audit-log/", AuditLog.as_view(), name="audit_log"),
    path("settings/workspace/", General.as_view(), name="workspace_settings"),
]
