"""Probes pairs of queries on one reader's view of a warehouse."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from threading import Event

from sqlglot import exp

from assay.core import limits
from assay.core.errors import InvalidInput
from assay.core.verdicts import DEFAULT_RULES, FormRules
from assay.sql.compare import Reference
from assay.sql.engines import rules_of
from assay.sql.errors import QueryError, QueryRefused, WarehouseUnavailable
from assay.sql.guard.statement import refusing_surprises
from assay.sql.probe.budget import Budget, CannotProbe, OutOfTime
from assay.sql.probe.constraint_parser import parse_constraint
from assay.sql.probe.constraints import Constraint, declared_keys
from assay.sql.probe.equivalence import is_same_query
from assay.sql.probe.facts import Facts, Learned
from assay.sql.probe.judge import Judge
from assay.sql.probe.marts import Marts, StatedLineage
from assay.sql.probe.outcome import Probe, ProbeOutcome, could_not_run
from assay.sql.probe.query_inputs import QueryInputs, open_view
from assay.sql.probe.sandbox import open_sandboxes
from assay.sql.probe.search import Relearned, Search
from assay.sql.probe.search_plan import SearchPlan
from assay.sql.probe.view_constraints import on_stored_table
from assay.sql.warehouse import Reader

_METHOD = 5  # Raised when the search changes, so that cached probes are made again.


class Prober:
    """Looks for counterexamples.

    Safe to share between threads. It keeps what it learns, so make one for each run and reader.

    Without `real_values`, no probe shows a value that was read from the warehouse.
    """

    def __init__(
        self, reader: Reader, *, real_values: bool = True, lineage: StatedLineage | None = None
    ) -> None:
        self._reader, self._real_values = reader, real_values
        self._learned = Learned()
        self._lineage = lineage or {}
        self._parsed = cache(self._parse)
        self._tables_under = cache(self._find_tables_under)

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
        budget = Budget(seconds, cancel, rules_of(self._reader.dialect))
        try:
            budget.check()
            reference, answer = self._reader.checked(reference), self._reader.checked(answer)
            others = [self._reader.checked(sql) for sql in alternatives if self._reader.allows(sql)]
            with refusing_surprises():
                names = self._reader.lineage.names
                if any(is_same_query(sql, answer, names) for sql in (reference, *others)):
                    summary = "The answer is a reference query, however it is spelled."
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
            known = self._applicable(stated)
            if any(self._marts.decide_between(sql, answer) for sql in (reference, *others)):
                return self._search_sources(expected, answer, inputs, known, budget, seed)
            return self._search(expected, answer, inputs, known, budget, seed)
        except OutOfTime:
            return could_not_run(f"its limit of {seconds:g} s ran out", timed_out=True)
        except QueryRefused as error:
            return could_not_run(f"a query was refused ({error.message.rstrip('.')})")
        except WarehouseUnavailable as error:
            return could_not_run(str(error)).replace(lost_warehouse=True)
        except (CannotProbe, QueryError) as error:
            return could_not_run(str(error))

    def _search_sources(
        self,
        reference: Reference,
        answer: str,
        plain: QueryInputs,
        stated: list[Constraint],
        budget: Budget,
        seed: int,
    ) -> Probe:
        """Fills the marts' sources and builds the marts from them, as far as that can be done."""
        marts = self._marts
        pairs = marts.substitutes(reference.sql, answer)

        def search(inputs: QueryInputs) -> Probe:
            unlinked = marts.unlinked(pairs, inputs.views)
            return self._search(reference, answer, inputs, stated, budget, seed, unlinked)

        with suppress(CannotProbe, QueryError):
            with refusing_surprises():
                queries = (reference.sql, answer, *reference.alternatives)
                inputs = QueryInputs(self._reader, *queries, built_by=marts.query_of)
            self._require_probeable(inputs)
            if inputs.derived and (probe := search(inputs)).databases_tried:
                return probe
        return search(plain)

    def _search(
        self,
        reference: Reference,
        answer: str,
        inputs: QueryInputs,
        stated: list[Constraint],
        budget: Budget,
        seed: int,
        unlinked: str = "",
    ) -> Probe:
        """It starts again where a longer check shows that the data rules a counterexample out."""
        facts = Facts(self._reader, self._learned, budget)
        with open_sandboxes(facts, inputs, budget, (reference.sql, answer)) as (local, warehouse):
            terms = facts, inputs, local, stated, budget
            make = partial(SearchPlan, *terms, real_values=self._real_values, unlinked=unlinked)
            while True:
                plan = facts.verified(make)
                judge = Judge(self._reader, local, reference, answer, plan)
                with suppress(Relearned):
                    return Search(plan, judge, warehouse, budget, seed).run()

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
        alternatives = sorted(alternatives)
        if self._lineage:
            read = self._marts.with_sources(self._read_by([reference, answer, *alternatives]))
            settings.append(self._marts.stated_of(read))
        return _digest(json.dumps([reference, answer, alternatives, self._sight, settings]))

    def bearing_on(self, queries: Iterable[str], stated: Iterable[str]) -> dict[str, Constraint]:
        """The stated constraints that a probe of these queries could use, by their text."""
        parsed = {text: each for text in stated if (each := self._parsed(text))}
        if not parsed:
            return {}
        parents = defaultdict(list)
        declared = [key for table in self._reader.catalog.tables for key in declared_keys(table)]
        for link in (each for each in (*parsed.values(), *declared) if each.parent):
            for label in self._tables_under(link):
                parents[label].append(link.parent)
        reached, added = set[str](), set(self._read_by(queries))
        while added := self._marts.with_sources(added) - reached:
            reached |= added
            added = {parent for label in added for parent in parents[label]}
        return {text: c for text, c in parsed.items() if self._tables_under(c) & reached}

    def _find_tables_under(self, constraint: Constraint) -> set[str]:
        reader = self._reader
        restated = on_stored_table(constraint, reader, lambda table: open_view(table, reader))
        return {constraint.table, restated.table}

    def _read_by(self, queries: Iterable[str]) -> list[str]:
        return [label for sql in queries for label in self._marts.reads(sql)]

    @cached_property
    def _marts(self) -> Marts:
        return Marts(self._reader, self._lineage)

    @cached_property
    def _sight(self) -> str:
        catalog = self._reader.catalog
        return _digest(repr((catalog.dialect, catalog.tables, self._reader.filtered_by)))

    def _applicable(self, stated: Iterable[Constraint | str]) -> list[Constraint]:
        """Without those on tables and columns that are gone, or hidden from this reader."""
        return list(dict.fromkeys(filter(None, (self._parsed(str(each)) for each in stated))))

    def _parse(self, text: str) -> Constraint | None:
        with suppress(InvalidInput):
            return parse_constraint(text, self._reader.catalog)
        return None

    def _require_probeable(self, inputs: QueryInputs) -> None:
        if inputs.find(exp.Rand, exp.Uuid, exp.TableSample):
            raise CannotProbe("a query's result is random")
        for table in inputs.tables.values():
            for above in self._reader.lineage.ancestors(table):
                if above.label in inputs.tables:
                    raise CannotProbe(f"'{above.label}' and '{table.label}' share their rows")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
