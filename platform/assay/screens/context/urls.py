from django.urls import path

from assay.screens.context.catalog import CatalogScreen, Console
from assay.screens.context.end_users import EndUserList, EndUserScreen, TenantList, TenantScreen
from assay.screens.context.prompt import PromptScreen, SkillList, SkillScreen
from assay.screens.context.row_security import RowSecurity, RuleScreen
from assay.screens.context.table import TableScreen

# A skill, table or person can have any name, so it travels as the parameter "name".
urlpatterns = [
    path("prompt/", PromptScreen.as_view(), name="prompt"),
    path("skills/", SkillList.as_view(), name="skills"),
    path("skill/", SkillScreen.as_view(), name="skill"),
    path("catalog/", CatalogScreen.as_view(), name="catalog"),
    path("catalog/table/", TableScreen.as_view(), name="table"),
    path("catalog/console/", Console.as_view(), name="console"),
    path("row-security/", RowSecurity.as_view(), name="row_security"),
    path("row-security/rule/", RuleScreen.as_view(), name="rule"),
    path("end-users/", EndUserList.as_view(), name="end_users"),
    path("end-user/", EndUserScreen.as_view(), name="end_user"),
    path("tenants/", TenantList.as_view(), name="tenants"),
    path("tenant/", TenantScreen.as_view(), name="tenant"),
]
