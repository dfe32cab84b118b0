"""End users and tenants, with the attributes that row security reads."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from assay.agents.base import EndUserSnapshot
from assay.core.errors import NotFound
from assay.core.sanitize import storable
from workspaces.models import EndUser, Tenant, Workspace

_TENANTS = Tenant.objects.values_list("name", "attributes")
_USERS = EndUser.objects.values_list("name", "tenant__name", "attributes")


def _checked_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    for name, value in attributes.items():
        if not name.isidentifier():
            raise ValueError(f"the attribute name '{name}' must be letters, digits and _")
        for part in value if isinstance(value, list) else [value]:
            if not isinstance(part, str | int | float) or storable(str(part)) != str(part):
                raise ValueError(f"'{name}' must be text, a number, true, false or a list of them")
            if not isinstance(part, str) and not abs(part) < 2**63:
                raise ValueError(f"'{name}' is not a number that a warehouse can hold; quote it")
    return attributes


# A user's "tenant" is one of them, and names the tenant.
Attributes = Annotated[dict[str, Any], AfterValidator(_checked_attributes)]


def end_users_from(
    users: Mapping[str, Mapping[str, Any]], tenants: Mapping[str, Mapping[str, Any]]
) -> dict[str, EndUserSnapshot]:
    return {name: _snapshot(name, attributes, tenants) for name, attributes in users.items()}


def find_end_user(workspace: Workspace, name: str) -> EndUserSnapshot:
    user = workspace.end_users.select_related("tenant").filter(name=name).first()
    if user is None:
        raise unknown_end_user(name)
    if user.tenant is None:
        return _snapshot(name, user.attributes, {})
    tenants = {user.tenant.name: user.tenant.attributes}
    return _snapshot(name, _with_tenant(user.tenant.name, user.attributes), tenants)


def unknown_end_user(name: str) -> NotFound:
    return NotFound(f"There is no end user named '{name}'.")


def read_tenants(workspace: Workspace) -> dict[str, dict[str, Any]]:
    return dict(_TENANTS.filter(workspace=workspace))


def read_users(workspace: Workspace) -> dict[str, dict[str, Any]]:
    users = _USERS.filter(workspace=workspace)
    return {name: _with_tenant(tenant, attributes) for name, tenant, attributes in users}


def write_end_users(
    workspace: Workspace,
    users: Mapping[str, Mapping[str, Any]],
    tenants: Mapping[str, Mapping[str, Any]],
) -> None:
    # Traces and runs refer to them by name, so the rows can simply be replaced.
    workspace.end_users.all().delete()
    workspace.tenants.all().delete()
    rows = [Tenant(workspace=workspace, name=name, attributes=a) for name, a in tenants.items()]
    by_name = {row.name: row for row in Tenant.objects.bulk_create(rows, batch_size=1000)}
    EndUser.objects.bulk_create(
        (
            EndUser(
                workspace=workspace,
                name=user.name,
                tenant=by_name[user.tenant] if user.tenant else None,
                attributes=user.attributes,
            )
            for user in end_users_from(users, tenants).values()
        ),
        batch_size=1000,
    )


def _with_tenant(tenant: str | None, attributes: dict[str, Any]) -> dict[str, Any]:
    return {"tenant": tenant, **attributes} if tenant else attributes


def _snapshot(
    name: str, attributes: Mapping[str, Any], tenants: Mapping[str, Mapping[str, Any]]
) -> EndUserSnapshot:
    own = dict(attributes)
    tenant = own.pop("tenant", None)
    return EndUserSnapshot(
        name=name,
        tenant=tenant,
        attributes=own,
        tenant_attributes=dict(tenants[tenant]) if tenant else {},
    )
