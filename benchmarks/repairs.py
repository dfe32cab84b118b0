"""Damages the demo's context in known ways, and counts how many of them a review repairs.

python benchmarks/repairs.py [--damage NAME]... [--cases N] [--bystanders N] [--rounds N]

The model is that of OPENAI_BASE_URL, OPENAI_API_KEY and ASSAY_MODEL. It is both the agent and the
reviewer, and answers are graded by execution. A damage counts only if it breaks a case that passed
without it. It is repaired if, once the review has accepted what its trials recommend, every case
that passed before the damage passes again. No case is golden, since an example would hide a damage.
"""

import argparse
import json
import os
import time
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import django
import yaml

from assay import demo
from assay.demo.shop import build_shop
from assay.http import limits

if TYPE_CHECKING:
    from workspaces.models import Workspace

DEMO = yaml.safe_load(Path(demo.__file__).with_name("shop.yaml").read_text("utf-8"))
DAMAGES = tomllib.loads(Path(__file__).with_name("damages.toml").read_text("utf-8"))
CONTEXT = {part: DEMO[part] for part in ("prompt", "skills", "descriptions")}
REPAIRED, NOT_REPAIRED = "repaired", "not repaired"
HARMLESS, UNANSWERED = "broke nothing", "had no passing case to break"


def damaged(name: str) -> dict[str, Any]:
    text = json.dumps(CONTEXT)
    for pair in DAMAGES[name]["replace"]:
        old, new = (json.dumps(each)[1:-1] for each in pair)
        if text.count(old) != 1:
            raise SystemExit(f"The damage {name} no longer fits the demo: {old}")
        text = text.replace(old, new)
    return dict(json.loads(text))


def suite_for(name: str, args: argparse.Namespace) -> list[str]:
    misled = DAMAGES[name]["cases"]
    others = [case["key"] for case in DEMO["cases"] if "sql" in case and case["key"] not in misled]
    return [*misled[: args.cases], *others[::-1][: args.bystanders]]


def push_demo(
    home: Path, name: str, context: dict[str, Any], keys: Sequence[str], args: argparse.Namespace
) -> "Workspace":
    from workspaces.accounts.access import LOCAL
    from workspaces.file.loader import load_workspace_file
    from workspaces.file.push import push

    document = {
        "workspace": name,
        "warehouse": DEMO["warehouse"],
        "agent": {"kind": "builtin", "max_steps": args.max_steps},
        "evaluator": {"kind": "execution"},
        "concurrency": args.concurrency,
        "scan_values": DEMO["scan_values"],
        "cases": [{**case, "golden": False} for case in DEMO["cases"] if case["key"] in keys],
        **context,
    }
    (file := home / f"{name}.json").write_text(json.dumps(document))
    return push(load_workspace_file(file, {}), force=True, by=LOCAL).workspace


def passing(workspace: "Workspace", stage: str) -> set[str]:
    from evals.execution.executor import RunExecutor
    from evals.models import Run
    from evals.runs.creation import RunSettings, create_run
    from evals.runs.target import draft_target
    from workspaces.accounts.access import LOCAL

    target = draft_target(workspace)
    run = create_run(workspace, target, RunSettings(), trigger=Run.Trigger.MANUAL, by=LOCAL)
    RunExecutor(run).execute()
    for result in run.results.all():
        answer = " ".join(result.answer_sql.split())
        print(f"  {stage}, {result.case_key}: {result.reason}. {answer}", flush=True)
        if result.outcome == "error":
            raise SystemExit(f"There is no verdict, so there is no figure. {result.detail}")
    return {result.case_key for result in run.results.all() if result.outcome == "passed"}


def review(workspace: "Workspace", rounds: int) -> bool:
    """Whether it changed the draft."""
    from assay.schemas.reviews import ReviewOptions
    from feedback.reviews.services import Policy, open_review, set_policy
    from workspaces.accounts.access import LOCAL
    from workspaces.jobs.runner import perform_job

    set_policy(workspace, Policy(rounds=rounds, accept_automatically=True), by=LOCAL)
    job, _ = open_review(workspace, ReviewOptions(), by=LOCAL)
    perform_job(job.pk)
    job.refresh_from_db()
    if job.result is None:
        raise SystemExit(f"The review did not finish. {job.problem}")
    for line in [*(each["last_attempt"] for each in job.result["problems"]), *job.result["notes"]]:
        print(f"  review: {line}", flush=True)
    for proposal in workspace.proposals.all():
        lines = [line for change in proposal.diff for line in change.lines() if line[0] in "+-"]
        print(f"  {proposal}, {proposal.status}: {' '.join(lines)}", flush=True)
    return workspace.proposals.filter(status="accepted").exists()


def try_damage(home: Path, name: str, intact: set[str], args: argparse.Namespace) -> str:
    keys = suite_for(name, args)
    if not intact.intersection(keys, DAMAGES[name]["cases"]):
        return UNANSWERED
    # A case that fails anyway would give the review something else to work on.
    sound = intact.intersection(keys)
    workspace = push_demo(home, name, damaged(name), sorted(sound), args)
    if passing(workspace, "damaged") == sound:
        return HARMLESS
    is_mended = review(workspace, args.rounds) and sound <= passing(workspace, "reviewed")
    return REPAIRED if is_mended else NOT_REPAIRED


def measure(home: Path, args: argparse.Namespace) -> None:
    os.environ.pop("DATABASE_URL", None)
    os.environ.update(ASSAY_HOME=str(home / "home"), DJANGO_SETTINGS_MODULE="assay.settings")
    django.setup()
    from assay.ops.database import ensure_migrated

    ensure_migrated()
    build_shop(home / "shop.sqlite")
    names, started = args.damage or list(DAMAGES), time.monotonic()
    keys = [key for name in names for key in suite_for(name, args)]
    intact = passing(push_demo(home, "intact", CONTEXT, keys, args), "intact")
    outcomes: Counter[str] = Counter()
    for name in names:
        outcomes[outcome := try_damage(home, name, intact, args)] += 1
        print(f"{name}: {outcome}", flush=True)
    print(
        f"{os.environ['ASSAY_MODEL']} repaired {outcomes[REPAIRED]} of the "
        f"{outcomes[REPAIRED] + outcomes[NOT_REPAIRED]} damages that broke a case, "
        f"in {time.monotonic() - started:.0f} s. Besides, {outcomes[HARMLESS]} {HARMLESS} "
        f"and {outcomes[UNANSWERED]} {UNANSWERED}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--damage", action="append", choices=DAMAGES, help="default: all of them")
    add("--cases", type=int, default=4, help="of those that a damage should mislead")
    add("--bystanders", type=int, default=4, help="other cases, which a repair must not break")
    add("--rounds", type=int, default=2, help="edits that a review tries for each problem")
    add("--max-steps", type=int, default=8, help="model calls for one answer")
    add("--concurrency", type=int, default=4, help="1 for a server that takes one call at a time")
    add("--patience", type=float, default=limits.MODEL_SECONDS, help="seconds for one call")
    add("--reply-tokens", type=int, default=limits.MODEL_OUTPUT_TOKENS, help="the longest reply")
    args = parser.parse_args()
    limits.MODEL_SECONDS, limits.MODEL_OUTPUT_TOKENS = args.patience, args.reply_tokens
    if not os.environ.get("ASSAY_MODEL"):
        parser.error("set ASSAY_MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY")
    with TemporaryDirectory() as home:
        measure(Path(home), args)


if __name__ == "__main__":
    main()
