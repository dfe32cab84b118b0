"""Assay, promptfoo, pydantic-evals and inspect-ai on the same work, against one scripted model.

python benchmarks/peers.py SCRATCH [--rounds N] [--work CASESxAT_ONCE] [--only TOOL]

The peers are installed into SCRATCH from PyPI and npm. The runs then take turns in a network
namespace that has only loopback, so it needs Linux, `unshare`, `ip` and Node.js.
"""

import argparse
import json
import math
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from scripted_model import ScriptedModel
from workload import ASSAY, Measured, cases, measure, write_workspace

CALL_SECONDS = 0.25
SUITES = Path(__file__).resolve().parent / "peer_suites"
FROM_PYPI = {
    "pydantic-evals": ["pydantic-evals", "pydantic-ai-slim[openai]"],
    "inspect-ai": ["inspect-ai", "openai"],
}
NO_TELEMETRY = {
    **{f"PROMPTFOO_DISABLE_{each}": "1" for each in ("TELEMETRY", "UPDATE", "SHARING")},
    "DO_NOT_TRACK": "1",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
}
Tool = Callable[[Path, str, int, int], tuple[Measured, int]]  # It also says how many passed.


def install(scratch: Path) -> None:
    for name, packages in FROM_PYPI.items():
        if not (scratch / name).exists():
            subprocess.run([sys.executable, "-m", "venv", scratch / name], check=True)
        subprocess.run([scratch / name / "bin/pip", "install", "-q", *packages], check=True)
    if not (scratch / "promptfoo/node_modules/.bin/promptfoo").exists():
        subprocess.run(
            ["npm", "install", "--prefix", scratch / "promptfoo", "promptfoo"], check=True
        )


def versions(scratch: Path) -> dict[str, str]:
    package = json.loads((scratch / "promptfoo/node_modules/promptfoo/package.json").read_text())
    asking = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]), end='')"
    found = {
        name: subprocess.check_output(
            [scratch / name / "bin/python", "-c", asking, name], text=True
        )
        for name in FROM_PYPI
    }
    return {"promptfoo": package["version"], **found}


def assay(probe: str, folder: Path, url: str, count: int, at_once: int) -> tuple[Measured, int]:
    keys = {"evaluator": {"kind": "model", "model": "assay", "probe": probe}}
    measure([*ASSAY, "push", write_workspace(folder, url, count, keys)], folder)
    ran = measure([*ASSAY, "run", "speed", "--concurrency", at_once, "--json"], folder)
    return ran, json.loads(ran.out)["counts"]["passed"]


def promptfoo(
    scratch: Path, folder: Path, url: str, count: int, at_once: int
) -> tuple[Measured, int]:
    rubric = {"type": "llm-rubric", "value": "The SQL answers {{question}} as this does: {{sql}}"}
    config = {
        "prompts": ["{{question}}"],
        "providers": ["openai:chat:agent"],
        "defaultTest": {"assert": [rubric], "options": {"provider": "openai:chat:promptfoo"}},
    }
    program = scratch / "promptfoo/node_modules/.bin/promptfoo"
    flags = ["-c", "config.json", "-j", at_once, "--no-cache", "--no-table", "--no-progress-bar"]
    for size in (1, count):  # The first makes its database, as Assay's push does.
        tests = [{"vars": case} for case in cases(size)]
        (folder / "config.json").write_text(json.dumps(config | {"tests": tests}))
        ran = measure([program, "eval", *flags], folder, **_reaching(url))
    return ran, count  # It exits with 100 if any case fails.


def python_peer(
    name: str, scratch: Path, folder: Path, url: str, count: int, at_once: int
) -> tuple[Measured, int]:
    (folder / "cases.json").write_text(json.dumps(cases(count)))
    suite = SUITES / f"{name.replace('-', '_')}_suite.py"
    ran = measure(
        [scratch / name / "bin/python", suite, "cases.json", at_once], folder, **_reaching(url)
    )
    return ran, int(ran.out.split()[-1])


def _reaching(url: str) -> dict[str, str]:
    addresses = {"OPENAI_BASE_URL": url, "LOCAL_BASE_URL": url}
    return NO_TELEMETRY | addresses | {"OPENAI_API_KEY": "unused", "LOCAL_API_KEY": "unused"}


def race(tools: dict[str, Tool], count: int, at_once: int, rounds: int) -> None:
    ideal = math.ceil(count / at_once) * 2 * CALL_SECONDS
    trials = defaultdict(list)
    for _ in range(rounds):
        for name, tool in tools.items():
            with ScriptedModel(CALL_SECONDS) as model, TemporaryDirectory() as folder:
                ran, passed = tool(Path(folder), model.url, count, at_once)
            calls = model.calls["agent"], model.calls["judge"]
            if passed != count or not all(count <= each <= count + 1 for each in calls):
                sys.exit(f"{name} passed {passed} of {count}, with {dict(model.calls)} calls.")
            trials[name].append(ran)
    print(f"\n{count:,} cases, {at_once} at a time. Ideal: {ideal:g} s. Medians of {rounds}.")
    for name, ran in trials.items():
        times = [each.seconds / ideal for each in ran]
        print(
            f"{name:<15} {median(times):5.2f} x ideal ({min(times):.2f} to {max(times):.2f})"
            f" {median(each.cpu_seconds for each in ran) / count * 1000:7.1f} ms CPU a case"
            f" {median(each.megabytes for each in ran):6.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=lambda name: Path(name).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", action="append", help="by default 1000x32 and 50x3")
    parser.add_argument("--only", action="append")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        install(options.scratch)
        isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && "$@"']
        sys.exit(subprocess.call([*isolated, "sh", sys.executable, *sys.argv]))
    tools: dict[str, Tool] = {
        "assay": partial(assay, "off"),  # The peers have no probe.
        "assay-probing": partial(assay, "review"),
        "promptfoo": partial(promptfoo, options.scratch),
        **{name: partial(python_peer, name, options.scratch) for name in FROM_PYPI},
    }
    print(versions(options.scratch))
    for work in options.work or ["1000x32", "50x3"]:
        count, at_once = map(int, work.split("x"))
        race({name: tools[name] for name in options.only or tools}, count, at_once, options.rounds)


if __name__ == "__main__":
    main()
