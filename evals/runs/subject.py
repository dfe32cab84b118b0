"""What a run tests: a context, the connections it runs on, and the end users it may answer for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from assay.errors import InvalidInput, NotFound
from assay.values import validated
from workspaces.context.agent import AgentSettings, HttpAgentSettings
from workspaces.context.context import Context, Kind, ModelChoice
from workspaces.context.draft import read_draft
from workspaces.context.snapshots import read_snapshot
from workspaces.file.plan import Plan
from workspaces.models import Environment, Version, Workspace
from workspaces.providers import with_models_in_force
from workspaces.settings.connections import Connections
from workspaces.settings.end_users import Profile
from workspaces.settings.leniency import Leniency
from workspaces.settings.settings import Settings
from workspaces.settings.store import environment_connections, read_settings


@dataclass(frozen=True, kw_only=True)
class Subject:
    context: Context  # With its models named.
    connections: Connections
    profiles: Mapping[str, Profile]
    concurrency: int
    leniency: Leniency = field(default_factory=Leniency)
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
        leniency=settings.leniency.in_force(),
        version=version,
        environment=environment,
    )


def at_address(subject: Subject, url: str, headers: Mapping[str, str] | None = None) -> Subject:
    """The subject with its agent at another address. Stored headers do not follow it there."""
    known = subject.context.agent
    given = (known.as_json() if known.kind == "http" else {}) | {"kind": "http", "url": url}
    agent = validated(HttpAgentSettings, given, what="The agent's address")
    connections = subject.connections
    if headers:
        connections = connections.but(agent_headers={agent.url: headers})
    return _with_agent(replace(subject, connections=connections), agent, None)


def on_model(subject: Subject, name: str) -> Subject:
    """The subject with its agent on another model. The evaluator keeps its own."""
    agent, choice = subject.context.agent, subject.context.models.agent
    if agent.kind != "builtin":
        raise InvalidInput(f"Only the built-in agent takes a model, and this one is {agent.kind}.")
    provider = choice.provider if choice else agent.provider
    return _with_agent(subject, agent.but(model=name), ModelChoice(name=name, provider=provider))


def _with_agent(subject: Subject, agent: AgentSettings, model: ModelChoice | None) -> Subject:
    models = subject.context.models.but(agent=model).as_json() or None
    changes = {Kind.AGENT.value: agent.as_json(), Kind.MODELS.value: models}
    return replace(subject, context=subject.context.without(Kind.ANSWER).changed(changes))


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
        leniency=settings.leniency.in_force(),
    )
