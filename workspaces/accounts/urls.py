"""The addresses of the screens that lie outside any workspace."""

from django.urls import path

from workspaces.accounts.views.account import ChangePassword, Tokens
from workspaces.accounts.views.organizations import (
    OrganizationLog,
    Organizations,
    OrganizationScreen,
)
from workspaces.views import Home

urlpatterns = [
    path("", Home.as_view(), name="index"),
    path("organizations/", Organizations.as_view(), name="organizations"),
    path("organizations/<str:organization>/", OrganizationScreen.as_view(), name="organization"),
    path(
        "organizations/<str:organization>/audit-log/",
        OrganizationLog.as_view(),
        name="organization_log",
    ),
    path("password/", ChangePassword.as_view(), name="password_change"),
    path("tokens/", Tokens.as_view(), name="tokens"),
]
