"""Reports the tables that are closed to end users, and how to open each. It runs no query."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from assay.sql.catalog import Table
from assay.sql.row_security.access import Access
from assay.sql.row_security.closure import Closure, is_listed
from assay.sql.row_security.offers import keys_to, offer_rules
from assay.sql.row_security.policy import Policy, describe
from assay.sql.row_security.rules import Identity, Rule
from assay.sql.security_checks.rules import RuleCheck
from assay.sql.warehouse import Warehouse

CASES_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class ClosedTable:
    label: str
    behind: str = ""  # For a view, the closed table that it reads.
    rule: Rule | None = None  # One that would show each end user their own rows of it.


class ClosureCheck:
    def __init__(self, warehouse: Warehouse, access: Access) -> None:
        self._warehouse, self._access = warehouse, access
        self._policy = Policy(warehouse.lineage, access.rules)
        self._closure = Closure(self._policy, access)
        self._tables = warehouse.reader(Access(hidden=access.hidden)).catalog.tables
        # With a broken rule every query is refused, and no one can say what it would cover.
        self.closed = [] if self._policy.problems else self._find_closed()

    def findings(self, references: Mapping[str, str]) -> RuleCheck:
        """`references` holds the SQL of each case, by its key."""
        warnings = [*self._offers(), *self._doubtful_public_tables()]
        problems = [*self._lost_rules(), *self._needed(references)]
        return RuleCheck(problems=problems, warnings=warnings)

    def _find_closed(self) -> list[ClosedTable]:
        causes = [(t, cause.label) for t in self._tables if (cause := self._closure.cause(t))]
        labels = {table.label for table, _ in causes}
        # A partition opens with its parent.
        own = [t for t, cause in causes if cause == t.label and labels.isdisjoint(t.parents)]
        rules = offer_rules(self._policy, own)
        return [
            *(ClosedTable(label=table.label, rule=rules.get(table.label)) for table in own),
            *(ClosedTable(label=t.label, behind=cause) for t, cause in causes if cause != t.label),
        ]

    def _lost_rules(self) -> Iterator[str]:
        for table in self._tables:
            if lost := self._closure.lost_rule(table):
                how = f"covered '{table.label}', which no longer has"
                if self._closure.is_unrecorded(lost):
                    how = f"may have covered '{table.label}' before the upgrade, which lacks"
                yield (
                    f"{describe(lost.rule)} {how} the "
                    f"column {lost.missing_from(table)[0]}. It is closed to end users until it "
                    "gets a rule with the same attributes, or public_tables names it."
                )

    def _needed(self, references: Mapping[str, str]) -> Iterator[str]:
        """Cases that pass unfiltered would hide that no end user can have their answers."""
        if not self.closed:
            return
        access = replace(self._access, identity=Identity())
        reader = self._warehouse.reader(access)
        cases: dict[str, list[str]] = {}
        for key, sql in references.items():
            if reason := reader.why_closed(sql):
                cases.setdefault(reason, []).append(key)
        for reason, keys in cases.items():
            named = ", ".join(keys[:CASES_NAMED]) + (", …" if keys[CASES_NAMED:] else "")
            yield f"{reason} So no end user can get the answer to these cases: {named}."

    def _offers(self) -> Iterator[str]:
        kind = "policy" if self._access.native else "rule"
        for each in self.closed:
            if each.rule:
                entry = f"table: {_as_yaml(each.label)}, filter: {_as_yaml(each.rule.filter)}"
                yield (
                    f"No {kind} covers '{each.label}', so it is closed to end users. To show each "
                    f"their own rows, add this to row_security: - {{{entry}}}"
                )
        # A table that lost its rule is not one to paste among the public ones.
        lost = {table.label for table in self._tables if self._closure.lost_rule(table)}
        unoffered = (each.label for each in self.closed if not (each.rule or each.behind))
        if others := [label for label in unoffered if label not in lost]:
            listed = ", ".join(map(_as_yaml, [*self._access.public, *others]))
            skipped = "".join(
                f" {describe(each.rule)} applies only where there is {', '.join(each.columns)}."
                for each in self._policy.filters
                if not each.rule.table
            )
            yield (
                f"No {kind} covers these tables, so they are closed to end users: "
                f"{', '.join(others)}.{skipped} List only those that every end user may read "
                f"whole: public_tables: [{listed}]"
            )
        if views := [f"{each.label} ({each.behind})" for each in self.closed if each.behind]:
            yield f"These views are closed until the tables they read are open: {', '.join(views)}."

    def _doubtful_public_tables(self) -> Iterator[str]:
        everything = self._policy.lineage.names.tables
        for pattern in self._access.public:
            if not any(is_listed(table, [pattern]) for table in everything):
                yield f"public_tables lists '{pattern}', which matches no table."
        covered = [table for table in everything if self._closure.is_covered(table)]
        for table in self._tables:
            is_unfiltered = not (table.is_view or self._closure.is_covered(table))
            if is_unfiltered and self._closure.is_public(table):
                yield from self._doubts(table, covered)

    def _doubts(self, table: Table, covered: Sequence[Table]) -> Iterator[str]:
        ruled = sorted({name for f in self._policy.filters for name in f.columns} - {"id"})
        signs = [f"has the protected column {name}" for name in ruled if table.column(name)]
        signs += [f"refers to the protected '{p.label}'" for _, p in keys_to(table, covered)]
        if signs:
            yield f"'{table.label}' is public, though it {signs[0]}."


def _as_yaml(text: str) -> str:
    is_plain = re.fullmatch(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z_][\w.]*", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
