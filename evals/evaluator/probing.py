"""Probes answers as their end users see the warehouse. It touches no ORM."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Lock, Semaphore
from typing import Any

from assay import limits
from assay.cases import Case
from assay.errors import InvalidInput
from assay.sql.errors import QueryError
from assay.sql.probe import ProbeOutcome, Prober, parse_constraint
from assay.sql.warehouse import Reader
from evals.evaluator.verdict import Probed
from evals.evaluator.withholding import has_unknown_literals, without_rows_found
from workspaces.rig import Rig
from workspaces.settings.end_users import Profile

Recall = Callable[[str], dict[str, Any] | None]  # An earlier probe's content, by its key.


class CaseProber:
    """Safe to share between threads, if `recall` is."""

    def __init__(self, rig: Rig, constraints: Sequence[str], recall: Recall) -> None:
        self._rig, self._constraints, self._recall = rig, constraints, recall
        self._probers: dict[Reader, tuple[Prober, list[str]]] = {}
        self._made: dict[str, Probed] = {}
        self._preparing = Lock()
        # Probes compete for one interpreter, and a slowed one would run out of time.
        self._turns = Semaphore(limits.PROBES_AT_ONCE)

    def probe(
        self,
        case: Case,
        matched: str,
        answer: str,
        user: Profile | None,
        *,
        seconds: float,
        cancel: Event,
    ) -> Probed:
        """`matched` is the one of the case's queries whose result the answer has today."""
        prober, ignored = self._prober(self._rig.reader(user))
        terms: dict[str, Any] = {
            "alternatives": [sql for sql in case.references if sql != matched],
            "ordered": case.order is not False,
            "stated": [text for text in self._constraints if text not in ignored],
        }
        # Two warehouses can share a schema, but not what was learned from their data.
        place = self._rig.connections.warehouse.address
        private = self._rig.connections.withholds_values
        named = repr(
            (
                place,
                private,
                self._rig.context.clock.as_json(),
                ignored,
                prober.cache_key(matched, answer, **terms),
            )
        )
        key = hashlib.sha256(named.encode()).hexdigest()
        if content := self._recall(key):
            return Probed(key=key, content=content)
        with self._turns:
            if key in self._made:
                return self._made[key]
            probe = prober.probe(matched, answer, **terms, seconds=seconds, cancel=cancel)
            content = {**probe.model_dump(mode="json"), "ignored": ignored}
            if private and (
                probe.holds_real_values or has_unknown_literals(case, answer, self._rig)
            ):
                content = without_rows_found(content)
            if probe.is_cut_short or probe.outcome is ProbeOutcome.COULD_NOT_RUN:
                return Probed(key="", content=content, is_cut_short=probe.is_cut_short)
            return self._made.setdefault(key, Probed(key=key, content=content))

    def _prober(self, reader: Reader) -> tuple[Prober, list[str]]:
        """With the constraints to ignore: one that is not true could hide any mistake."""
        with self._preparing:
            if reader not in self._probers:
                untrue = [text for text in self._constraints if _is_untrue(text, reader)]
                self._probers[reader] = Prober(reader), untrue
            return self._probers[reader]


def _is_untrue(constraint: str, reader: Reader) -> bool:
    with suppress(InvalidInput):  # The prober leaves out one that names what is gone or hidden.
        parsed = parse_constraint(constraint, reader.catalog)
        try:
            return parsed.is_broken_in(reader)
        except QueryError:
            return True
    return False
