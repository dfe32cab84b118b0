"""How often a failure's explanation names the mistake, and what is weak in the public suites.

python benchmarks/explain.py MODE [--suite NAME] [--seed N] [--every N] [--show]

mutants     one seeded mutation of each reference
restyled    the same, rewritten with other aliases, join order, positions and a CTE
double      two mutations, restyled
reworded    one mutation of an accepted alternative, explained against the main reference alone
pairs       the pairs labelled `different`
demo        the demo's wrong answers
weaknesses  what examining each reference finds

The data is read from ASSAY_TEST_DATA, and PostgreSQL's suite needs ASSAY_TEST_POSTGRES.
"""

import argparse
import csv
import json
import os
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from assay.demo import shop
from assay.sql.compare import Reference, compare_queries, order_required
from assay.sql.explain import Explanation, Outcome, explain
from assay.sql.mutations import Clause, Mutant, mutants, rewrites
from assay.sql.warehouse import Reader, Warehouse
from assay.sql.weaknesses import Kind, examine
from tests.support.services import PUBLIC_DATA, postgres_database

SUITES = ("spider_dev", "defog_sqlite", "defog_postgres")
NOT_GRADED = ("match", "answer_error", "answer_refused", "reference_error", "empty_reference")


@dataclass
class Case:
    reader: Reader
    reference: Reference
    reads_clock: bool = False


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.seconds: list[float] = []

    def explain(self, case: Case, answer: str) -> Explanation:
        start = time.process_time()
        explanation = explain(case.reader, case.reference, answer)
        self.seconds.append(time.process_time() - start)
        self.counts.update(["failures", explanation.outcome.value])
        return explanation

    def print(self, name: str) -> None:
        print(f"{name}: " + ", ".join(f"{key} {n}" for key, n in sorted(self.counts.items())))
        if self.seconds:
            median, most = statistics.median(self.seconds) * 1000, max(self.seconds) * 1000
            print(f"    processor time: median {median:.0f} ms, most {most:.0f} ms")


def opener(stack: ExitStack, *, postgres: bool = False) -> Callable[[str], Reader]:
    @cache
    def reader(name: str) -> Reader:
        url = f"sqlite:///{PUBLIC_DATA}/warehouses/{name}.sqlite"
        if postgres:
            script = (PUBLIC_DATA / "warehouses" / "postgres" / f"{name}.sql").read_text("utf-8")
            url = stack.enter_context(postgres_database(script))
        return stack.enter_context(Warehouse(url)).reader()

    return reader


def suite_cases(suite: str, every: int) -> Iterator[Case]:
    with ExitStack() as stack, (PUBLIC_DATA / "suites" / f"{suite}.csv").open() as file:
        open_reader = opener(stack, postgres="postgres" in suite)
        for row in list(csv.DictReader(file))[::every]:
            reader = open_reader(row["database"])
            reference = Reference(
                sql=row["sql"],
                alternatives=tuple(json.loads(row.get("alternatives") or "[]")),
                ordered=order_required(row["question"], row["sql"], reader.dialect),
            )
            yield Case(reader, reference, row["clock_dependent"] == "true")


def reason(case: Case, sql: str) -> str:
    return compare_queries(case.reader.query, case.reader.dialect, case.reference, sql).reason.value


def wrong_answer(case: Case, mode: str, chance: random.Random) -> tuple[str, list[Mutant]]:
    """A query with no mistakes listed is one that the mode cannot make for this case."""
    sql, catalog, made = case.reference.sql, case.reader.catalog, []
    if mode == "reworded":
        alone = replace(case, reference=replace(case.reference, alternatives=()))
        right = [other for other in case.reference.alternatives if reason(alone, other) == "match"]
        sql, case.reference = right[-1] if right else "", alone.reference
    for _ in range(2 if mode == "double" else 1):
        if not (options := mutants(sql, catalog)):
            return sql, []
        made.append(chance.choice(options))
        sql = made[-1].sql
    if mode in ("restyled", "double"):
        restyled = rewrites(sql, catalog)
        return (restyled[-1], made) if restyled else (sql, [])
    return sql, made


def is_named(explanation: Explanation, made: list[Mutant]) -> bool:
    """Whether it blames only mutated clauses. An added join that repeats no row is a join."""
    blamed = Counter(change.clause for change in explanation.changes)
    if any(mutant.clause is Clause.FAN_OUT for mutant in made):
        blamed[Clause.FAN_OUT] += blamed.pop(Clause.JOIN, 0)
    return bool(explanation.changes) and blamed <= Counter(mutant.clause for mutant in made)


def mutated_suite(suite: str, options: argparse.Namespace) -> None:
    tally, chance = Tally(), random.Random(options.seed)
    for case in suite_cases(suite, options.every):
        sql, made = wrong_answer(case, options.mode, chance)
        if not made or reason(case, sql) in NOT_GRADED:
            continue
        explanation = tally.explain(case, sql)
        named = is_named(explanation, made)
        tally.counts["named"] += named
        if options.show and not named:
            mistakes = [mutant.description for mutant in made]
            print(case.reference.sql, sql, mistakes, explanation.sentence, "", sep="\n")
    tally.print(f"{suite}, {tally.counts['named'] / tally.counts['failures']:.1%} named")


def weaknesses(suite: str, options: argparse.Namespace) -> None:
    tally = Tally()
    for case in suite_cases(suite, options.every):
        start = time.process_time()
        report = examine(case.reader, case.reference)
        tally.seconds.append(time.process_time() - start)
        kinds = [weakness.kind for weakness in report.weaknesses]
        tally.counts.update(["references", *kinds])
        tally.counts.update(f"unnoticed {mutant.clause}" for mutant in report.unnoticed)
        tally.counts["mutants unnoticed"] += len(report.unnoticed)
        tally.counts["mutants noticed"] += report.noticed
        tally.counts["mutants undecided"] += report.undecided
        tally.counts["references with a mutant unnoticed"] += bool(report.unnoticed)
        tally.counts["clock against its label"] += (Kind.CLOCK in kinds) != case.reads_clock
        if options.show and (kinds or report.unnoticed):
            findings = [weakness.sentence for weakness in report.weaknesses]
            print(
                case.reference.sql,
                *findings,
                *(m.description for m in report.unnoticed),
                sep="\n  ",
            )
    tally.print(suite)


def pairs() -> Iterator[tuple[str, Case, str]]:
    with ExitStack() as stack, (PUBLIC_DATA / "pairs" / "pairs.jsonl").open() as file:
        open_reader = opener(stack)
        for pair in map(json.loads, file):
            if pair["label"] == "different":
                ordered = order_required(pair["question"], pair["reference_sql"], "sqlite")
                reference = Reference(sql=pair["reference_sql"], ordered=ordered)
                yield (
                    pair["kind"],
                    Case(open_reader(pair["warehouse"]), reference),
                    pair["answer_sql"],
                )


def demo() -> Iterator[tuple[str, Case, str]]:
    folder = Path(shop.__file__).parent
    answers = {a["key"]: a for a in yaml.safe_load((folder / "answers.yaml").read_text("utf-8"))}
    with TemporaryDirectory() as scratch:
        shop.build_shop(path := Path(scratch, "shop.sqlite"))
        with Warehouse(f"sqlite:///{path}") as warehouse:
            for entry in yaml.safe_load((folder / "shop.yaml").read_text("utf-8"))["cases"]:
                if "sql" in entry and (sql := answers.get(entry["key"], {}).get("sql")):
                    ordered = order_required(entry["question"], entry["sql"], "sqlite")
                    others = tuple(entry.get("alternatives", ()))
                    reference = Reference(sql=entry["sql"], alternatives=others, ordered=ordered)
                    case = Case(warehouse.reader(), reference)
                    if reason(case, sql) not in NOT_GRADED:
                        yield entry["key"], case, sql


def written_answers(options: argparse.Namespace) -> None:
    tally = Tally()
    for name, case, sql in pairs() if options.mode == "pairs" else demo():
        explanation = tally.explain(case, sql)
        print(f"{name}: {explanation.sentence} [{explanation.cause}]")
        if options.show and explanation.outcome is not Outcome.EXPLAINED:
            print(f"    {case.reference.sql}\n    {sql}")
    tally.print(options.mode)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    modes = ("mutants", "restyled", "double", "reworded", "pairs", "demo", "weaknesses")
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--suite", choices=SUITES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="take every Nth reference")
    parser.add_argument("--show", action="store_true", help="print each miss, or each weakness")
    options = parser.parse_args()
    if options.mode in ("pairs", "demo"):
        written_answers(options)
        return
    for suite in [options.suite] if options.suite else SUITES:
        if "postgres" in suite and not os.environ.get("ASSAY_TEST_POSTGRES"):
            print(f"{suite}: skipped, as ASSAY_TEST_POSTGRES is not set")
        elif suite != "spider_dev" or options.mode != "reworded":  # It has no alternatives.
            (weaknesses if options.mode == "weaknesses" else mutated_suite)(suite, options)


if __name__ == "__main__":
    main()
