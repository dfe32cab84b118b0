from workspaces.models.audit import AuditEntry
from workspaces.models.context import DraftItem, Item, Snapshot
from workspaces.models.end_users import EndUser, Tenant
from workspaces.models.jobs import Job
from workspaces.models.schedules import Schedule
from workspaces.models.sponsors import Sponsorship
from workspaces.models.tokens import IdempotentCall, Token
from workspaces.models.traces import Trace
from workspaces.models.versions import Checks, Environment, Version
from workspaces.models.workspaces import Membership, Organization, Role, Staff, Workspace

__all__ = [
    "AuditEntry",
    "Checks",
    "DraftItem",
    "EndUser",
    "Environment",
    "IdempotentCall",
    "Item",
    "Job",
    "Membership",
    "Organization",
    "Role",
    "Schedule",
    "Snapshot",
    "Sponsorship",
    "Staff",
    "Tenant",
    "Token",
    "Trace",
    "Version",
    "Workspace",
]
