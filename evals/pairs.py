"""Compares pairs of queries outside any workspace."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from assay.errors import InvalidInput
from assay.files.documents import read_file
from assay.sql.compare import Reference, compare_queries, order_required
from assay.sql.warehouse import Reader
from assay.values import Value, validated
from assay.verdicts import Outcome
from workspaces.warehouses import open_warehouse

_MATCH = {Outcome.PASSED: True, Outcome.FAILED: False, Outcome.ERROR: None}


class Pair(Value):
    model_config = ConfigDict(extra="ignore")

    id: int | str | None = None
    warehouse: str = ""
    question: str | None = None
    reference_sql: str
    answer_sql: str


def compare_pair(pair: Pair, reader: Reader) -> dict[str, Any]:
    ordered = order_required(pair.question or "", pair.reference_sql, reader.dialect)
    reference = Reference(sql=pair.reference_sql, ordered=ordered)
    with reader.snapshot() as run:
        comparison = compare_queries(run, reader.dialect, reference, pair.answer_sql)
    return {
        "id": pair.id,
        "match": _MATCH[comparison.reason.outcome],
        "reason": comparison.reason,
        "detail": comparison.detail,
        "counterexample": None,
    }


def compare_pairs_file(path: Path, folder: Path) -> list[dict[str, Any]]:
    pairs = _read_pairs(path)
    with ExitStack() as opened:
        readers = {
            name: opened.enter_context(open_warehouse(_warehouse_url(name, folder))).reader()
            for name in {pair.warehouse for pair in pairs}
        }
        return [compare_pair(pair, readers[pair.warehouse]) for pair in pairs]


def _read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for number, line in enumerate(read_file(path).splitlines(), start=1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            pairs.append(validated(Pair, json.loads(line), what=where))
        except (ValueError, RecursionError):
            raise InvalidInput(f"{where} is not one JSON object in UTF-8.") from None
        if not pairs[-1].warehouse:
            raise InvalidInput(f"{where}: 'warehouse' is required.")
    return pairs


def _warehouse_url(name: str, folder: Path) -> str:
    for engine in ("sqlite", "duckdb"):
        path = folder / f"{name}.{engine}"
        if path.parent == folder and path.is_file():
            return f"{engine}:///{path.resolve()}"
    raise InvalidInput(f"{folder} has no warehouse {name}.sqlite or {name}.duckdb.")
