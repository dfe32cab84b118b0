"""API routes for organizations, staff, members and the audit log."""

from datetime import datetime

from django.http import HttpResponse
from django.urls import path
from pydantic import Field

from assay.schemas.base import Page, Reply, Request
from assay.schemas.workspaces import RoleName
from assay.web.api.endpoint import Endpoint, WorkspaceEndpoint, download, one, operation
from assay.web.api.pagination import Paging, matching
from workspaces.accounts import members, passwords
from workspaces.accounts.access import Forbidden, require_organization_admin, visible_organizations
from workspaces.accounts.audit_log import entries_of, export_audit_log
from workspaces.accounts.members import ensure_organization
from workspaces.models import AuditEntry, Organization, Role
from workspaces.services import set_policy


class OrganizationFacts(Reply):
    name: str
    confidential: bool
    require_ci: bool
    allow_emergency: bool


class NewOrganization(Request):
    name: str


class OrganizationPolicy(Request):
    """What is left out stays."""

    confidential: bool | None = None
    require_ci: bool | None = None
    allow_emergency: bool | None = None


class StaffPlace(Request):
    admin: bool = False


class NewAccount(StaffPlace):
    username: str
    password: str


class NewPassword(Request):
    password: str


class StaffMember(Reply):
    username: str
    admin: bool


class MemberRole(Request):
    role: RoleName


class Member(Reply):
    username: str
    role: str


class AuditFilter(Paging):
    actor: str | None = None
    action: str | None = Field(default=None, description="Such as `version.saved`.")


class AuditFacts(Reply):
    at: datetime
    actor: str
    action: str
    summary: str
    details: list[str]


class OrganizationsRoute(Endpoint):
    @operation()
    def get(self, query: Paging) -> Page[OrganizationFacts]:
        """List the caller's organizations."""
        return query.newest_first(visible_organizations(self.by), _organization)

    @operation(status=201)
    def post(self, body: NewOrganization) -> OrganizationFacts:
        """Make an organization. Only a superuser may."""
        if not self.by.is_superuser:
            raise Forbidden("Only a superuser may make an organization.")
        return _organization(ensure_organization(body.name, by=self.by))


class OrganizationEndpoint(Endpoint):
    """A route for an organization's admins."""

    def check_access(self, role: Role) -> None:
        super().check_access(role)
        name = self.kwargs["organization"]
        found = visible_organizations(self.by).filter(name=name)
        self.organization = one(found, f"organization named '{name}'")
        require_organization_admin(self.by, self.organization, to="do that")


class OrganizationRoute(OrganizationEndpoint):
    @operation(Role.ADMIN)
    def patch(self, body: OrganizationPolicy) -> OrganizationFacts:
        """Change an organization's policy."""
        set_policy(self.organization, **dict(body), by=self.by)
        return _organization(self.organization)


class StaffRoute(OrganizationEndpoint):
    @operation(Role.ADMIN)
    def get(self, query: Paging) -> Page[StaffMember]:
        """List an organization's staff."""
        return query.newest_first(
            self.organization.staff.select_related("user"),
            lambda staff: StaffMember(username=staff.user.username, admin=staff.is_admin),
        )

    @operation(Role.ADMIN, status=201)
    def post(self, body: NewAccount) -> StaffMember:
        """Make an account with a password, and put it on the staff."""
        passwords.add_account(self.organization, **dict(body), by=self.by)
        return StaffMember(username=body.username, admin=body.admin)


class StaffMemberRoute(OrganizationEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: StaffPlace) -> None:
        """Put an account on the staff, or change whether it is an admin."""
        members.add_staff(self.organization, self.kwargs["username"], admin=body.admin, by=self.by)

    @operation(Role.ADMIN, status=204)
    def delete(self) -> None:
        """Take an account off the staff, with all its roles."""
        members.remove_staff(self.organization, self.kwargs["username"], by=self.by)


class PasswordRoute(OrganizationEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: NewPassword) -> None:
        """Set a staff member's password."""
        username = self.kwargs["username"]
        passwords.reset_password(self.organization, username, body.password, by=self.by)


class MembersRoute(WorkspaceEndpoint):
    @operation()
    def get(self, query: Paging) -> Page[Member]:
        """List who has a role here, besides the organization's admins."""
        return query.newest_first(
            self.workspace.memberships.select_related("staff__user"),
            lambda m: Member(username=m.staff.user.username, role=m.get_role_display().lower()),
        )


class MemberRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN, status=204)
    def put(self, body: MemberRole) -> None:
        """Give one of the organization's staff a role."""
        role = Role[body.role.upper()]
        members.set_role(self.workspace, self.kwargs["username"], role, by=self.by)

    @operation(Role.ADMIN, status=204)
    def delete(self) -> None:
        """Take a role away."""
        members.set_role(self.workspace, self.kwargs["username"], None, by=self.by)


class AuditLogRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN)
    def get(self, query: AuditFilter) -> Page[AuditFacts]:
        """List who changed what in the workspace, newest first."""
        entries = matching(entries_of(self.workspace), actor=query.actor, action=query.action)
        return query.newest_first(entries, _entry)


class OrganizationAuditLogRoute(OrganizationEndpoint):
    @operation(Role.ADMIN)
    def get(self, query: AuditFilter) -> Page[AuditFacts]:
        """List who changed what in the organization and all its workspaces, newest first."""
        entries = self.organization.audit_log.all()
        return query.newest_first(matching(entries, actor=query.actor, action=query.action), _entry)


class AuditExportRoute(WorkspaceEndpoint):
    @operation(Role.ADMIN)
    def post(self) -> HttpResponse:
        """Download the workspace's audit log as CSV."""
        return download("audit-log.csv", export_audit_log(self.workspace, by=self.by))


class OrganizationAuditExportRoute(OrganizationEndpoint):
    @operation(Role.ADMIN)
    def post(self) -> HttpResponse:
        """Download the organization's audit log as CSV."""
        return download("audit-log.csv", export_audit_log(self.organization, by=self.by))


def _organization(organization: Organization) -> OrganizationFacts:
    return OrganizationFacts.model_validate(organization, from_attributes=True, extra="ignore")


def _entry(entry: AuditEntry) -> AuditFacts:
    return AuditFacts.model_validate(entry, from_attributes=True, extra="ignore")


TAG = "People"
_IN = "organizations/<str:organization>"
urlpatterns = [
    path("organizations/", OrganizationsRoute.as_view()),
    path(f"{_IN}/", OrganizationRoute.as_view()),
    path(f"{_IN}/staff/", StaffRoute.as_view()),
    path(f"{_IN}/staff/<str:username>/", StaffMemberRoute.as_view()),
    path(f"{_IN}/staff/<str:username>/password/", PasswordRoute.as_view()),
    path(f"{_IN}/audit-log/", OrganizationAuditLogRoute.as_view()),
    path(f"{_IN}/audit-log/export/", OrganizationAuditExportRoute.as_view()),
    path("workspaces/<str:workspace>/audit-log/export/", AuditExportRoute.as_view()),
    path("workspaces/<str:workspace>/members/", MembersRoute.as_view()),
    path("workspaces/<str:workspace>/members/<str:username>/", MemberRoute.as_view()),
    path("workspaces/<str:workspace>/audit-log/", AuditLogRoute.as_view()),
]
