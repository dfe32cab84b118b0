"""Builds the workspace `demo`. What is already there, edits included, is left as it is."""

import os
import secrets
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from filelock import FileLock

from assay.agents.kinds import DEFAULT_AGENT, RECORDED_AGENT
from assay.core.errors import InvalidInput
from assay.demo.shop import build_shop
from assay.demo.traffic import add_sample_traffic
from evals.execution.executor import RunExecutor
from evals.gate.services import deploy
from evals.gate.versions import save_version
from evals.models import Run
from evals.runs.creation import RunSettings, create_run
from evals.runs.target import draft_target
from workspaces.accounts.access import LOCAL
from workspaces.drafts.context import Kind, answer_items
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.file.loader import LoadedFile, load_workspace_file
from workspaces.file.push import push
from workspaces.models import Version, Workspace
from workspaces.runtime.connections import WarehouseLink
from workspaces.runtime.providers import has_model
from workspaces.settings.store import read_connections

# The recorded agent gets these wrong. They come with the second version, which the gate stops.
HARDER_CASES = {
    "best-product",
    "category-ranking",
    "december-revenue-and-units",
    "large-orders",
    "late-shipments",
    "orders-per-new-business",
    "refund-rate",
    "revenue-by-channel",
}
IN_ANOTHER_FORM = "best-month"  # Its recorded answer passes, though it is written differently.


def build_demo(on_step: Callable[[str], None]) -> Workspace:
    with FileLock(settings.ASSAY_HOME / "demo.lock"):
        file, shop = _demo_file(), _shop_path()
        workspace = Workspace.objects.filter(name=file.keys.workspace).first()
        if workspace and read_connections(workspace).warehouse.url != file.warehouse.url:
            raise InvalidInput("A workspace named 'demo' exists, on a warehouse of its own.")
        if not shop.exists():
            on_step("Generating the shop's warehouse.")
            shop.parent.mkdir(exist_ok=True)
            build_shop(shop)
        if workspace is None or workspace.versions.count() < 2:
            on_step("Saving two versions, and taking them through the gate.")
            workspace = _tell_the_history(file)
        if not workspace.traces.filter(is_sample=True).exists():
            add_sample_traffic(workspace)
        return workspace


def start_demo_run(workspace: Workspace) -> tuple[Run, str]:
    """A run of the draft, and the kind of agent that answers in it."""
    _follow_the_model(workspace)
    target = draft_target(workspace)
    run = create_run(workspace, target, RunSettings(), trigger=Run.Trigger.MANUAL, by=LOCAL)
    return run, target.context.agent.kind


def ensure_admin(password: str) -> str | None:
    """Makes the account `admin` if there is none. Returns its password if that is a random one."""
    if User.objects.filter(username="admin").exists():
        return None
    chosen = password or secrets.token_urlsafe(12)
    User.objects.create_superuser("admin", password=chosen)
    return None if password else chosen


def _shop_path() -> Path:
    return Path(settings.ASSAY_HOME, "demo", "shop.sqlite")


def _demo_file() -> LoadedFile:
    file = load_workspace_file(Path(__file__).with_name("shop.yaml"), os.environ)
    return replace(file, warehouse=WarehouseLink(url=f"sqlite:///{_shop_path()}"))


def _tell_the_history(file: LoadedFile) -> Workspace:
    easier = [row for row in file.cases.rows if row.case.key not in HARDER_CASES]
    first_file = replace(file, cases=replace(file.cases, rows=easier))
    workspace = push(first_file, force=True, by=LOCAL).workspace
    first, _ = save_version(workspace, note="The first suite", by=LOCAL)
    _deploy(first, "staging")
    _deploy(first, "production")
    push(file, force=True, by=LOCAL)
    second, _ = save_version(workspace, note="Harder questions", by=LOCAL)
    _deploy(second, "staging")
    return workspace


def _deploy(version: Version, environment: str) -> None:
    if run := deploy(version, environment, by=LOCAL).run:
        RunExecutor(run).execute()


def _follow_the_model(workspace: Workspace) -> None:
    """Swaps the recorded answers for the built-in agent once there is a model, and back."""
    draft = read_draft(workspace)
    can_ask = has_model(draft, read_connections(workspace))
    if not (draft.agent.replays_answers if can_ask else draft.agent.uses_our_model):
        return
    answers = dict.fromkeys(map(Kind.ANSWER.named, draft.of_kind(Kind.ANSWER)))
    agent, evaluator = (DEFAULT_AGENT, "model") if can_ask else (RECORDED_AGENT, "execution")
    changes = {
        Kind.AGENT.value: agent.as_json(),
        Kind.EVALUATOR.value: draft.evaluator.replace(kind=evaluator).as_json(),
        **(answers if can_ask else answer_items(_demo_file().answers or ())),
    }
    edit_draft(workspace, changes, seen=draft.digests, by=LOCAL)
