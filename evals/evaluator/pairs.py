"""Compares pairs of queries outside any workspace."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

from assay.core.errors import InvalidInput
from assay.core.values import Value, validated
from assay.core.verdicts import DEFAULT_RULES, Outcome, Reason
from assay.files.documents import read_file
from assay.files.json_reader import load_json
from assay.files.parsed import decode
from assay.sql.compare import Comparison, Reference, compare_queries, order_required
from assay.sql.engines import kinds
from assay.sql.misreadings import misread_reference
from assay.sql.reference_flaws import doubted
from assay.sql.rows import RunQuery
from assay.sql.warehouse import Reader
from evals.evaluator.stored_probes import probe_keys
from workspaces.runtime.warehouses import open_warehouse

if TYPE_CHECKING:
    from assay.sql.probe import Prober

_MATCH = {Outcome.PASSED: True, Outcome.FAILED: False, Outcome.NEEDS_REVIEW: False}


class Pair(Value):
    model_config = ConfigDict(extra="ignore")

    id: int | str | None = None
    warehouse: str = ""
    question: str | None = None
    reference_sql: str
    answer_sql: str


def prober_for(reader: Reader) -> "Prober":
    from assay.sql.probe import Prober  # Late, so that a plain comparison does not wait for it.

    return Prober(reader)


def compare_pair(pair: Pair, reader: Reader, prober: "Prober | None" = None) -> dict[str, Any]:
    sql, question = pair.reference_sql, pair.question or ""
    ordered = order_required(question, sql, reader.dialect)
    reference = Reference(sql=sql, ordered=ordered, question=question, rules=DEFAULT_RULES)

    def compare(run: RunQuery, reference: Reference) -> Comparison:
        return compare_queries(run, reader.dialect, reference, pair.answer_sql)

    with reader.snapshot() as run:
        today = misread_reference(reference, run, reader.catalog) or compare(run, reference)
    comparison = doubted(today, reference, compare, reader, lambda sql: True)
    reason, detail, probe = comparison.reason, comparison.detail, None
    if prober and comparison.match:
        probe = prober.probe(sql, pair.answer_sql, ordered=ordered, question=question)
        if probe.found and probe.strength == "strong":
            reason, detail = Reason.RIGHT_BY_LUCK, probe.summary
    if comparison.reference_unchecked:
        detail += " There was no time to check the reference for flaws."
    return {
        "id": pair.id,
        "outcome": reason.outcome,
        "match": _MATCH.get(today.reason.outcome),
        "reason": reason,
        "detail": detail,
        "forms": list(comparison.forms),
        "open_forms": list(comparison.open_forms),
        **({"reference_flaw": comparison.reference_flaw} if comparison.reference_flaw else {}),
        **probe_keys(probe.model_dump(mode="json") if probe else None),
    }


def compare_pairs_file(path: Path, folder: Path, *, probe: bool = False) -> list[dict[str, Any]]:
    pairs = _read_pairs(path)
    with ExitStack() as opened:
        readers = {
            name: opened.enter_context(open_warehouse(_warehouse_url(name, folder))).reader()
            for name in {pair.warehouse for pair in pairs}
        }
        probers = {name: prober_for(reader) for name, reader in readers.items() if probe}
        return [compare_pair(p, readers[p.warehouse], probers.get(p.warehouse)) for p in pairs]


def _read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for number, line in enumerate(decode(read_file(path), str(path)).split("\n"), start=1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        pairs.append(validated(Pair, load_json(line, str(path), first_line=number), what=where))
        if not pairs[-1].warehouse:
            raise InvalidInput(f"{where}: 'warehouse' is required.")
    return pairs


def _warehouse_url(name: str, folder: Path) -> str:
    engines = sorted((scheme for scheme, kind in kinds().items() if kind.is_file), reverse=True)
    for engine in engines:
        path = folder / f"{name}.{engine}"
        if path.parent == folder and path.is_file():
            return f"{engine}:///{path.resolve()}"
    files = " or ".join(f"{name}.{engine}" for engine in engines)
    raise InvalidInput(f"{folder} has no warehouse {files}.")
