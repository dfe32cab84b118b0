"""Fetches a whole result, and stops as soon as it is too large."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import length_hint

from assay.core import limits
from assay.sql import limits as sql_limits
from assay.sql.errors import ResultTooLarge
from assay.sql.rows import Row

_FIRST_BATCH = 64
_LARGEST_BATCH = 4096
_BATCH_BYTES = 8_000_000
_BYTES_PER_CELL = 16
_NESTED = frozenset({list, dict, tuple})


def fetch_all(fetch_many: Callable[[int], Sequence[Row]]) -> list[Row]:
    """`fetch_many(n)` gives the next n rows, and fewer only at the end."""
    rows: list[Row] = []
    total = 0
    wanted = _FIRST_BATCH
    while batch := fetch_many(wanted):
        rows += batch
        size = _size(batch)
        total += size
        if len(rows) > limits.RESULT_ROWS:
            raise ResultTooLarge(f"The result has more than {limits.RESULT_ROWS:,} rows.")
        if total > sql_limits.RESULT_BYTES:
            raise ResultTooLarge(f"The result is larger than {sql_limits.RESULT_BYTES:,} bytes.")
        if len(batch) < wanted:
            break
        wanted = min(wanted * 4, _LARGEST_BATCH, 1 + _BATCH_BYTES * wanted // (size + 1))
    return rows


def cell_too_large() -> ResultTooLarge:
    return ResultTooLarge(f"A value is longer than {sql_limits.CELL_CHARACTERS:,} characters.")


def _size(batch: Sequence[Row]) -> int:
    # Each pass over the cells runs in C, since there may be millions of them.
    cells = list(chain.from_iterable(batch))
    if not _NESTED.isdisjoint(map(type, cells)):
        cells = [repr(cell) if type(cell) in _NESTED else cell for cell in cells]
    length = sum(map(length_hint, cells))
    longest = sql_limits.CELL_CHARACTERS
    if length > longest and max(map(length_hint, cells)) > longest:
        raise cell_too_large()
    return length + _BYTES_PER_CELL * len(cells)
