"""How often the probe finds a difference, and how long it takes.

python -m benchmarks.probe pairs [--seeds N]
python -m benchmarks.probe answers
python -m benchmarks.probe suite spider_dev|defog_sqlite|defog_postgres [--every N] [--skip N]

`pairs` probes the labelled pairs, and checks each counterexample on a copy of its warehouse.
`answers` probes those of GPT-4's answers that match. `suite` probes each reference against its
mutants, rewrites and accepted alternatives that match on today's data. PostgreSQL needs
ASSAY_TEST_POSTGRES. Run it from the repository's root.
"""

import argparse
import csv
import json
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from assay.core.verdicts import FormRules
from assay.sql.compare import Reference, compare_queries, order_required
from assay.sql.mutations import mutants, rewrites
from assay.sql.probe import Probe, Prober
from assay.sql.warehouse import Reader, Warehouse
from tests.support.services import PUBLIC_DATA, postgres_database

WAREHOUSES = PUBLIC_DATA / "warehouses"


class Tally:
    def __init__(self, verbose: bool, only: str) -> None:
        self.verbose, self.only = verbose, only
        self.outcomes: dict[str, Counter[str]] = defaultdict(Counter)
        self.times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def probe(self, group: str, prober: Prober, ours: str, theirs: str, **options: Any) -> Probe:
        wall, processor = time.perf_counter(), time.process_time()
        probe = prober.probe(ours, theirs, **options)
        spent = time.perf_counter() - wall, time.process_time() - processor
        self.times[probe.outcome].append(spent)
        self.outcomes[group][probe.outcome] += 1
        self.outcomes[group]["of them strong"] += probe.strength == "strong"
        self.outcomes[group]["with no search"] += not probe.databases_tried
        self.outcomes[group]["timed out"] += probe.timed_out
        is_wanted = "found" if group in ("coincident", "mutants") else "none_found"
        if self.verbose and probe.outcome != is_wanted:
            print(f"{group}: {probe.summary} {probe.weakness}\n  {ours}\n  {theirs}")
        return probe

    def report(self) -> None:
        for group, outcomes in self.outcomes.items():
            print(f"{group}: " + ", ".join(f"{n} {name}" for name, n in outcomes.items() if n))
        for outcome, times in self.times.items():
            wall, processor = (
                [1000 * part for part in column] for column in zip(*times, strict=True)
            )
            slow = quantiles(processor, n=10)[-1] if len(times) > 1 else processor[0]
            print(
                f"{outcome}: median {median(wall):.0f} ms; of this process's processor time, "
                f"median {median(processor):.0f} ms and 90th percentile {slow:.0f} ms"
            )


def is_confirmed(probe: Probe, path: Path, reference: str, answer: str) -> bool:
    """Whether the warehouse's own schema takes the rows, and the results on them then differ."""
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as real:
        schema = real.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'")
        script = ";".join(sql for (sql,) in schema)
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(script)
        for table, rows in probe.tables.items():
            for row in rows:
                names, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
                db.execute(f'INSERT INTO "{table}" ({names}) VALUES ({marks})', [*row.values()])
        differs = db.execute(reference).fetchall() != db.execute(answer).fetchall()
        return differs and not db.execute("PRAGMA foreign_key_check").fetchall()


def probe_pairs(tally: Tally, seeds: int) -> None:
    lines = (PUBLIC_DATA / "pairs" / "pairs.jsonl").read_text("utf-8").splitlines()
    for pair in (pair for pair in map(json.loads, lines) if pair["label"] != "different"):
        path = WAREHOUSES / f"{pair['warehouse']}.sqlite"
        queries = pair["reference_sql"], pair["answer_sql"]
        ordered = order_required(pair["question"], queries[0], "sqlite")
        with Warehouse(f"sqlite:///{path}") as warehouse:
            for seed in range(seeds):  # Each with a new Prober, so that learning is timed too.
                prober = Prober(warehouse.reader())
                probe = tally.probe(pair["label"], prober, *queries, ordered=ordered, seed=seed)
                if probe.found:
                    tally.outcomes[pair["label"]]["confirmed"] += is_confirmed(
                        probe, path, *queries
                    )


def probe_answers(tally: Tally) -> None:
    lines = (PUBLIC_DATA / "answers" / "gpt4_spider_dev.jsonl").read_text("utf-8").splitlines()
    for name, pairs in groupby(map(json.loads, lines), lambda pair: pair["warehouse"]):
        with reader_of(name, "spider_dev") as reader:
            prober = Prober(reader)
            for pair in pairs:
                sql, answer = pair["reference_sql"], pair["answer_sql"]
                ordered = order_required(pair["question"], sql, reader.dialect)
                terms = {"ordered": ordered, "question": pair["question"], "rules": FormRules()}
                reference = Reference(sql=sql, **terms)
                if compare_queries(reader.query, reader.dialect, reference, answer).match:
                    tally.probe("GPT-4", prober, sql, answer, **terms)


@contextmanager
def reader_of(name: str, suite: str) -> Iterator[Reader]:
    if "postgres" in suite:
        script = (WAREHOUSES / "postgres" / f"{name}.sql").read_text("utf-8")
        with postgres_database(script) as url, Warehouse(url) as warehouse:
            yield warehouse.reader()
    else:
        with Warehouse(f"sqlite:///{WAREHOUSES / name}.sqlite") as warehouse:
            yield warehouse.reader()


def probe_suite(tally: Tally, suite: str, every: int, skip: int) -> None:
    with (PUBLIC_DATA / "suites" / f"{suite}.csv").open(encoding="utf-8") as file:
        cases = list({case["sql"]: case for case in csv.DictReader(file)}.values())[skip::every]
    for name in dict.fromkeys(case["database"] for case in cases):
        with reader_of(name, suite) as reader:
            prober = Prober(reader)
            for case in (case for case in cases if case["database"] == name):
                probe_case(tally, case, reader, prober)


def probe_case(tally: Tally, case: dict[str, str], reader: Reader, prober: Prober) -> None:
    sql, catalog = case["sql"], reader.catalog
    ordered = order_required(case["question"], sql, reader.dialect)
    others = {
        "mutants": [m.sql for m in mutants(sql, catalog) if ordered or not m.only_reorders],
        "rewrites": rewrites(sql, catalog)[-1:],
        "accepted alternatives": json.loads(case.get("alternatives") or "[]"),
    }
    reference = Reference(sql=sql, ordered=ordered)
    for group, queries in others.items():
        for other in queries if tally.only in group else ():
            if compare_queries(reader.query, reader.dialect, reference, other).match:
                tally.probe(group, prober, sql, other, ordered=ordered)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("pairs", "answers", "suite"))
    parser.add_argument("suite", nargs="?", default="spider_dev")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="take every Nth reference")
    parser.add_argument("--skip", type=int, default=0, help="start at this reference")
    parser.add_argument("--only", default="", help="mutants, rewrites or alternatives")
    parser.add_argument("--verbose", action="store_true", help="print the unwanted outcomes")
    options = parser.parse_args()
    tally = Tally(options.verbose, options.only)
    if options.what == "pairs":
        probe_pairs(tally, options.seeds)
    elif options.what == "answers":
        probe_answers(tally)
    else:
        probe_suite(tally, options.suite, options.every, options.skip)
    tally.report()


if __name__ == "__main__":
    main()
