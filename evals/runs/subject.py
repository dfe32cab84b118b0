"""What a run tests: a context, the connections it runs on, and the end users it may answer for."""

from collections.abc import Mapping
from dataclasses import dataclass

from assay.errors import NotFound
from workspaces.context.context import Context
from workspaces.context.draft import read_draft
from workspaces.context.snapshots import read_snapshot
from workspaces.file.plan import Plan
from workspaces.models import Environment, Version, Workspace
from workspaces.providers import with_models_in_force
from workspaces.settings.connections import Connections
from workspaces.settings.end_users import Profile
from workspaces.settings.settings import Settings
from workspaces.settings.store import environment_connections, read_settings


@dataclass(frozen=True, kw_only=True)
class Subject:
    context: Context  # With its models named.
    connections: Connections
    profiles: Mapping[str, Profile]
    concurrency: int
    version: Version | None = None
    environment: Environment | None = None


def draft_subject(workspace: Workspace) -> Subject:
    return _unfrozen(read_draft(workspace), read_settings(workspace))


def file_subject(plan: Plan) -> Subject:
    return _unfrozen(plan.context, plan.settings)


def version_subject(version: Version, environment: Environment | None = None) -> Subject:
    settings = read_settings(version.workspace)
    return Subject(
        context=read_snapshot(version.snapshot),
        connections=environment_connections(environment) if environment else settings.connections,
        profiles=settings.profiles,
        concurrency=settings.concurrency,
        version=version,
        environment=environment,
    )


def find_version(workspace: Workspace, number: int) -> Version:
    version = workspace.versions.filter(number=number).first()
    if version is None:
        raise NotFound(f"The workspace '{workspace.name}' has no version {number}.")
    return version


def _unfrozen(context: Context, settings: Settings) -> Subject:
    return Subject(
        context=with_models_in_force(context, settings.connections),
        connections=settings.connections,
        profiles=settings.profiles,
        concurrency=settings.concurrency,
    )
