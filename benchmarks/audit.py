"""What `assay audit` finds in the public suites, each on its own engine.

python -m benchmarks.audit DATA [--postgres URL] [--only SUITE] [--evaluator] [--show KIND]

DATA holds suites/ and warehouses/. URL is that of a PostgreSQL user who may make databases.
--evaluator also tries the execution evaluator. --show prints each finding of one kind.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.suites import assay, chosen_suites, read_suite, suite_parser, warehouse

SUMS = ("cases", "flawed_cases", "cases_to_act_on", "mistakes_tried", "mistakes_noticed")
TRUTHS = ("wrong", "lucky", "right")


def audit_suite(args: argparse.Namespace, suite: Path, server: str | None) -> list[Any]:
    """One report for each of its warehouses."""
    reports = []
    with TemporaryDirectory() as folder:
        home = Path(folder)
        for database in sorted({row["database"] for row in read_suite(suite)}):
            with warehouse(args.data, database, server) as url:
                keys = {"workspace": database, "warehouse": url, "evaluator": {"kind": "execution"}}
                (home / "workspace.json").write_text(json.dumps(keys))
                assay(home, "push", home / "workspace.json")
                assay(home, "import_cases", database, suite, "--where", f"database={database}")
                reports.append(assay(home, "audit", database, *["--evaluator"] * args.evaluator))
            for finding in reports[-1]["findings"]:
                if finding["kind"] == args.show:
                    print(f"  {database}, {finding['key']}: {finding['detail']}")
    return reports


def summarise(reports: list[Any]) -> None:
    cases, flawed, minor, tried, noticed = (
        sum(report[name] for report in reports) for name in SUMS
    )
    print(f"  {flawed:,} of {cases:,} cases lead the audit; {minor:,} have only minor findings")
    print(f"  {noticed:,} of {tried:,} mistakes are noticed")
    kinds = Counter(
        kind
        for report in reports
        for kind, _ in {(each["kind"], each["key"]) for each in report["findings"]}
    )
    for kind, count in kinds.most_common():
        print(f"  {count:5,} {kind}")
    trials = [report["evaluator"] for report in reports if report["evaluator"]]
    for truth in TRUTHS if trials else ():
        passed, failed = (sum(each[truth][n] for each in trials) for n in ("passed", "failed"))
        print(f"  the evaluator passes {passed:,} of {passed + failed:,} {truth} answers")


def main() -> None:
    parser = suite_parser(__doc__)
    parser.add_argument("--evaluator", action="store_true")
    parser.add_argument("--show", metavar="KIND")
    args = parser.parse_args()
    for suite, server in chosen_suites(parser, args).items():
        print(suite.stem, flush=True)
        started = time.monotonic()
        summarise(audit_suite(args, suite, server))
        print(f"  {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
