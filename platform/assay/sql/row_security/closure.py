"""Which tables are closed to an end user: all that nothing filters and nobody made public."""

import re
from collections.abc import Collection

from assay.sql.catalog import Table
from assay.sql.row_security.access import Access
from assay.sql.row_security.filters import Filter
from assay.sql.row_security.policy import Policy
from assay.sql.row_security.rules import UNRECORDED, Coverage


def is_listed(table: Table, patterns: Collection[str]) -> bool:
    """A star stands for any text. Only a pattern with a dot is tried on `schema.name`."""
    for pattern in patterns:
        wanted = re.escape(pattern.casefold()).replace(r"\*", ".*")
        names = [table.label, *([f"{table.schema}.{table.name}"] if "." in pattern else [])]
        if any(re.fullmatch(wanted, name.casefold()) for name in names):
            return True
    return False


class Closure:
    def __init__(self, policy: Policy, access: Access) -> None:
        self._policy, self._lineage, self._access = policy, policy.lineage, access
        self._coverage = {text: set(labels) for text, labels in access.coverage.items()}
        self._causes: dict[str, Table | None] = {}

    def is_public(self, table: Table) -> bool:
        family = (table, *self._lineage.ancestors(table))
        return any(is_listed(each, self._access.public) for each in family)

    def is_covered(self, table: Table) -> bool:
        """Whether a rule, or a policy of the warehouse, decides who sees the table's rows."""
        has_policies = bool(self._access.native) and table.has_policies
        return has_policies or any(map(self._opens, self._policy.filters_on(table)))

    def lost_rule(self, table: Table) -> Filter | None:
        """A rule that covered the table until a column went, and whose work no other has taken."""
        for each in self._policy.filters:
            if each.missing_from(table) and self._may_have_covered(each, table):
                read = {name for f in self._policy.filters_on(table) for name in f.attributes}
                # Only its own name opens it: a pattern was not written with this table in mind.
                family = (table, *self._lineage.ancestors(table))
                is_named = any(t.is_called(name) for t in family for name in self._access.public)
                if not (is_named or each.attributes <= read):
                    return each
        return None

    def is_unrecorded(self, compiled: Filter) -> bool:
        return UNRECORDED in self._coverage.get(compiled.rule.filter, ())

    def _may_have_covered(self, compiled: Filter, table: Table) -> bool:
        """Without a record, any table may be the one. That matters where it would stay open."""
        if not self.is_unrecorded(compiled):
            return table.label in self._coverage.get(compiled.rule.filter, ())
        follows_its_tables = table.is_view and bool(self._lineage.beneath(table))
        return not follows_its_tables and (self.is_covered(table) or self.is_public(table))

    def cause(self, table: Table) -> Table | None:
        """What closes the table: itself, or a table that it shows. None where it is open."""
        if table.label not in self._causes:
            self._causes[table.label] = self._find_cause(table)
        return self._causes[table.label]

    def why_closed(self, table: Table) -> str:
        """Empty where the table is open. It names no other table, since an end user may read it."""
        if (cause := self.cause(table)) is None:
            return ""
        if cause.label != table.label:
            reason = "it reads a closed table"
        elif lost := self.lost_rule(table):
            has = "may have" if self.is_unrecorded(lost) else "has"
            reason = f"it {has} lost the column {lost.missing_from(table)[0]}, which a rule needs"
        elif self._policy.filters_on(table):
            reason = "none of its rules names an attribute of the end user"
        else:
            reason = f"no {'policy' if self._access.native else 'rule'} covers it"
        return (
            f"'{table.label}' is closed to end users under row security: {reason}, "
            "and 'public_tables' does not name it."
        )

    def _find_cause(self, table: Table) -> Table | None:
        beneath = self._lineage.beneath(table)
        if lost := next(filter(self.lost_rule, (table, *(beneath or ()))), None):
            return lost
        if self.is_covered(table) or self.is_public(table):
            return None
        view = self._lineage.view(table) if table.is_view and beneath is not None else None
        return next(filter(None, map(self.cause, view.tables)), None) if view else table

    def _opens(self, compiled: Filter) -> bool:
        """A rule without an attribute shows everyone the same rows, so it must be meant that way.

        `deleted = 0` for every table is not, nor is `order_id IN (SELECT id FROM orders)`.
        """
        if compiled.attributes or not any(each.attributes for each in self._policy.filters):
            return True
        return bool(compiled.rule.table) and not any(map(self._policy.protects, compiled.tables))


def coverage_of(policy: Policy) -> Coverage:
    tables = policy.lineage.names.tables
    return {
        each.rule.filter: [table.label for table in tables if each in policy.filters_on(table)]
        for each in policy.filters
        if not each.rule.table
    }
