"""Which tables are closed to an end user: all that nothing filters and nobody made public."""

import re
from collections.abc import Collection

from assay.sql.catalog import Table
from assay.sql.row_security.policy import Policy


def is_listed(table: Table, patterns: Collection[str]) -> bool:
    """A star stands for any text. Only a pattern with a dot is tried on `schema.name`."""
    for pattern in patterns:
        wanted = re.escape(pattern.casefold()).replace(r"\*", ".*")
        names = [table.label, *([f"{table.schema}.{table.name}"] if "." in pattern else [])]
        if any(re.fullmatch(wanted, name.casefold()) for name in names):
            return True
    return False


class Closure:
    def __init__(self, policy: Policy, public: Collection[str], *, is_native: bool) -> None:
        self.policy = policy
        self._lineage = policy.lineage
        self._public = public
        self._is_native = is_native
        self._causes: dict[str, Table | None] = {}

    def is_public(self, table: Table) -> bool:
        family = (table, *self._lineage.ancestors(table))
        return any(is_listed(each, self._public) for each in family)

    def is_covered(self, table: Table) -> bool:
        """Whether a rule, or a policy of the warehouse, filters the table's own rows."""
        return bool(self.policy.filters_on(table)) or (self._is_native and table.has_policies)

    def cause(self, table: Table) -> Table | None:
        """What closes the table: itself, or a table that it shows. None where it is open."""
        if table.label not in self._causes:
            self._causes[table.label] = self._find_cause(table)
        return self._causes[table.label]

    def why_closed(self, table: Table) -> str:
        """Empty where the table is open. It names no other table, since an end user may read it."""
        if (cause := self.cause(table)) is None:
            return ""
        kind = "policy" if self._is_native else "rule"
        reason = f"no {kind} covers it" if cause.label == table.label else "it reads a closed table"
        return (
            f"'{table.label}' is closed to end users under row security: {reason}, "
            "and 'public_tables' does not list it."
        )

    def _find_cause(self, table: Table) -> Table | None:
        if self.is_covered(table) or self.is_public(table):
            return None
        is_clear = table.is_view and self._lineage.beneath(table) is not None
        if not (view := self._lineage.view(table) if is_clear else None):
            return table
        return next(filter(None, map(self.cause, view.tables)), None)
