"""How Assay grows: with the suite, against a rate limit, and over several workers.

python benchmarks/scale.py [start|growth|rate|workers ...] [--postgres URL]

`workers` needs URL, that of a PostgreSQL user who may make databases.
"""

import argparse
import json
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
from scripted_model import ScriptedModel
from workload import ASSAY, cases, clean_environment, measure, write_workspace

from assay.client import AssayClient


def start(folder: Path) -> None:
    measure([*ASSAY, "push", write_workspace(folder, "http://127.0.0.1:1/v1", 50)], folder)
    for arguments in (["--help"], ["status", "speed"]):
        seconds = median(measure([*ASSAY, *arguments], folder).seconds for _ in range(9))
        print(f"assay {arguments[0]}: {seconds:.2f} s")


def growth(folder: Path) -> None:
    for count in (1000, 10_000):
        (place := folder / str(count)).mkdir()
        (place / "cases.json").write_text(json.dumps(cases(count)))
        with ScriptedModel(0.25) as model:
            measure([*ASSAY, "push", write_workspace(place, model.url, 0, {"ci": False})], place)
            for command in (
                ["import_cases", "speed", "cases.json"],
                ["save", "speed", "--unverified"],
                ["run", "speed", "--concurrency", 32, "--json"],
            ):
                ran = measure([*ASSAY, *command], place)
                print(
                    f"{count:>6,} cases, {command[0]:<12} {ran.seconds:6.1f} s,"
                    f" {ran.seconds / count * 1000:5.1f} ms a case"
                    f" ({ran.cpu_seconds / count * 1000:4.1f} of CPU), {ran.megabytes:4.0f} MB"
                )


def rate(folder: Path, count: int = 300, per_second: int = 20) -> None:
    with ScriptedModel(0.25, per_second=per_second) as model:
        measure([*ASSAY, "push", write_workspace(folder, model.url, count)], folder)
        ran = measure([*ASSAY, "run", "speed", "--concurrency", 32, "--json"], folder)
    print(
        f"{count} cases, 32 at a time, {per_second} requests a second allowed: {ran.seconds:.1f} s,"
        f" where the limit needs {2 * count / per_second:g}. {model.calls['refused']} refusals."
        f" {json.loads(ran.out)['counts']}"
    )


def workers(folder: Path, server: str, count: int = 4000) -> None:
    """The model does not wait, so the processor is the limit."""
    for number in (1, 2):
        with new_database(server) as url, ScriptedModel(0) as model, ExitStack() as stack:
            keys = {
                "concurrency": 32,
                "evaluator": {"kind": "model", "model": "assay", "probe": "off"},
            }
            for command in (
                ["push", write_workspace(folder, model.url, count, keys)],
                ["organization", "default", "--admin", "me"],
                ["token", "me"],
            ):
                token = measure([*ASSAY, *command], folder, DATABASE_URL=url).out.strip()
            variables = clean_environment(folder) | {"DATABASE_URL": url, "ASSAY_WORKERS": "1"}
            lines = []
            for command in [["serve", "--no-worker", "--port", "0"], *[["worker"]] * number]:
                process = subprocess.Popen(
                    [*ASSAY, *command, "--json"], env=variables, stdout=subprocess.PIPE
                )
                stack.enter_context(process)
                stack.callback(process.terminate)
                assert process.stdout
                lines.append(json.loads(process.stdout.readline()))
            time.sleep(5)  # For the workers to start.
            with AssayClient(lines[0]["url"].removesuffix("/admin/"), token) as client:
                run = client.runs.wait("speed", client.runs.start("speed").id)
        print(f"{number} worker processes: {run.counts.passed:,} passed in {run.seconds:.1f} s")


@contextmanager
def new_database(server: str) -> Iterator[str]:
    name = f"assay_scale_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "growth", "rate", "workers"])
    parser.add_argument("--postgres")
    options = parser.parse_args()
    for part in options.parts:
        with TemporaryDirectory() as folder:
            if part != "workers":
                {"start": start, "growth": growth, "rate": rate}[part](Path(folder))
            elif options.postgres:
                workers(Path(folder), options.postgres)


if __name__ == "__main__":
    main()
