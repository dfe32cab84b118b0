"""Probes pairs of queries on one reader's view of a warehouse."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from threading import Event

from sqlglot import exp

from assay.core import limits
from assay.core.errors import InvalidInput
from assay.core.verdicts import DEFAULT_RULES, FormRules
from assay.sql.compare import Reference
from assay.sql.errors import QueryError, QueryRefused, WarehouseUnavailable
from assay.sql.guard.statement import refusing_surprises
from assay.sql.probe.budget import Budget, CannotProbe, OutOfTime
from assay.sql.probe.constraint_parser import parse_constraint
from assay.sql.probe.constraints import Constraint
from assay.sql.probe.equivalence import is_same_query
from assay.sql.probe.facts import Facts
from assay.sql.probe.judge import Judge
from assay.sql.probe.outcome import Probe, ProbeOutcome, could_not_run
from assay.sql.probe.query_inputs import QueryInputs
from assay.sql.probe.sandbox import open_sandbox
from assay.sql.probe.search import Search
from assay.sql.probe.search_plan import SearchPlan
from assay.sql.warehouse import Reader

_METHOD = 3  # Raised when the search changes, so that cached probes are made again.


class Prober:
    """Safe to share between threads. It keeps what it learns, so make one for each run and reader.

    Without `real_values`, no probe shows a value that was read from the warehouse.
    """

    def __init__(self, reader: Reader, *, real_values: bool = True) -> None:
        self._reader, self._real_values = reader, real_values
        self._facts = Facts(reader)

    def probe(
        self,
        reference: str,
        answer: str,
        *,
        alternatives: Iterable[str] = (),
        ordered: bool = False,
        question: str = "",
        rules: FormRules = DEFAULT_RULES,
        stated: Iterable[Constraint | str] = (),
        seed: int = 0,
        seconds: float = limits.PROBE_SECONDS,
        cancel: Event | None = None,
    ) -> Probe:
        """For an answer that matches the reference today. Raises Cancelled once `cancel` is set.

        On a counterexample, the answer differs from each of the case's `alternatives` too.
        """
        budget = Budget(seconds, cancel)
        try:
            budget.check()
            reference, answer = self._reader.checked(reference), self._reader.checked(answer)
            others = [self._reader.checked(sql) for sql in alternatives if self._reader.allows(sql)]
            with refusing_surprises():
                names = self._reader.lineage.names
                if any(is_same_query(sql, answer, names) for sql in (reference, *others)):
                    summary = "The answer is the case's own query, however it is spelled."
                    return Probe(outcome=ProbeOutcome.NONE_FOUND, summary=summary)
                inputs = QueryInputs(self._reader, reference, answer, *others)
                if inputs.tables and not QueryInputs(self._reader, reference).tables:
                    raise CannotProbe("the reference reads no table, so it only holds for today")
            self._require_probeable(inputs)
            expected = Reference(
                sql=reference,
                alternatives=tuple(others),
                ordered=ordered,
                question=question,
                rules=rules,
            )
            return self._search(expected, answer, inputs, self._applicable(stated), budget, seed)
        except OutOfTime:
            return could_not_run(f"its limit of {seconds:g} s ran out", timed_out=True)
        except QueryRefused as error:
            return could_not_run(f"a query was refused ({error.message.rstrip('.')})")
        except WarehouseUnavailable as error:
            return could_not_run(str(error)).replace(lost_warehouse=True)
        except (CannotProbe, QueryError) as error:
            return could_not_run(str(error))

    def _search(
        self,
        reference: Reference,
        answer: str,
        inputs: QueryInputs,
        stated: list[Constraint],
        budget: Budget,
        seed: int,
    ) -> Probe:
        """It starts again where a longer check shows that the data rules a counterexample out."""
        facts, real = self._facts, self._real_values
        while True:
            with open_sandbox(self._reader, inputs, budget) as sandbox:
                plan = SearchPlan(facts, inputs, sandbox, stated, budget, real_values=real)
                judge = Judge(self._reader, sandbox, reference, answer, plan)
                search = Search(plan, judge, budget, seed)
                probe = search.run()
            rows = search.found.database if search.found else {}
            if not any(facts.verify(c, budget) for c in plan.unverified if c.is_broken_by(rows)):
                return probe

    def cache_key(
        self,
        reference: str,
        answer: str,
        *,
        alternatives: Iterable[str] = (),
        ordered: bool = False,
        question: str = "",
        rules: FormRules = DEFAULT_RULES,
        stated: Iterable[Constraint | str] = (),
        seed: int = 0,
    ) -> str:
        """It differs between readers who may see different things, so they share no rows."""
        constraints = sorted(set(map(str, self._applicable(stated))))
        settings = [_METHOD, self._real_values, ordered, seed, constraints]
        settings += [question, sorted(rules.allow), sorted(rules.forbid), rules.tolerance]
        return _digest(json.dumps([reference, answer, sorted(alternatives), self._sight, settings]))

    @cached_property
    def _sight(self) -> str:
        catalog = self._reader.catalog
        return _digest(repr((catalog.dialect, catalog.tables, self._reader.filtered_by)))

    def _applicable(self, stated: Iterable[Constraint | str]) -> list[Constraint]:
        """Without those on tables and columns that are gone, or hidden from this reader."""
        found = []
        for constraint in stated:
            with suppress(InvalidInput):
                found.append(parse_constraint(str(constraint), self._reader.catalog))
        return list(dict.fromkeys(found))

    def _require_probeable(self, inputs: QueryInputs) -> None:
        if inputs.find(exp.Rand, exp.Uuid, exp.TableSample):
            raise CannotProbe("a query's result is random")
        for table in inputs.tables.values():
            for above in self._reader.lineage.ancestors(table):
                if above.label in inputs.tables:
                    raise CannotProbe(f"'{above.label}' and '{table.label}' share their rows")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
