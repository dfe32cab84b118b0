"""Which rules apply to which table."""

from collections.abc import Sequence

from assay.sql.catalog import Table
from assay.sql.errors import QueryRefused
from assay.sql.guard.lineage import Lineage, View
from assay.sql.guard.statement import refusing_surprises
from assay.sql.row_security.filters import Filter
from assay.sql.row_security.rules import Rule


class Policy:
    def __init__(self, lineage: Lineage, rules: Sequence[Rule]) -> None:
        self.lineage = lineage
        self.filters: list[Filter] = []
        self.problems: list[str] = []
        self._unreadable = {table.label for table in lineage.names.catalog.unreadable}
        for rule in rules:
            try:
                with refusing_surprises():
                    self.filters.append(self._compile(rule))
            except QueryRefused as error:
                self.problems.append(f"{describe(rule)} is not valid. {error.message}")

    def filters_on(self, table: Table) -> list[Filter]:
        """The filters for the table's own rows."""
        filters = self._matching(table)
        if not self._can_inline(table):
            return filters
        # A rule for every table is applied beneath a view, where the view has not yet summed up.
        below = [f for each in self.lineage.beneath(table) or [] for f in self._matching(each)]
        return [f for f in filters if f.rule.table or f not in below]

    def protects(self, table: Table) -> bool:
        beneath = self.lineage.beneath(table)
        return beneath is None or any(self._matching(each) for each in (table, *beneath))

    def view_to_inline(self, table: Table) -> View | None:
        """The definition to put in a view's place. Refuses a table that cannot be filtered."""
        beneath = self.lineage.beneath(table)
        below = {f for each in beneath or [] for f in self._matching(each)}
        if beneath is not None and not below:
            return None
        own = self._matching(table)
        if beneath is not None and self._can_inline(table):
            return self.lineage.view(table)
        if not (table.is_view or table.definition):
            if below.issubset(own):
                return None
            reason = "a rule covers only some of its partitions or heirs"
        elif self._is_sealed(table):
            if any(f.rule.table for f in own):
                return None
            reason = "the tables behind it cannot be filtered, so it needs a rule that names it"
        else:
            reason = "its definition does not show all that it reads"
        raise QueryRefused(f"'{table.label}' cannot be read under row security: {reason}.")

    def stands_in_for_others(self, table: Table) -> bool:
        """Whether only the table's own rule keeps out the protected rows behind it."""
        is_derived = table.is_view or bool(table.definition)
        if not (is_derived and self._is_sealed(table)):
            return False
        beneath = self.lineage.beneath(table)
        shows_protected = beneath is None or any(map(self._matching, beneath))
        return shows_protected and any(f.rule.table for f in self._matching(table))

    def _can_inline(self, table: Table) -> bool:
        return table.is_view and not self._is_sealed(table)

    def _is_sealed(self, table: Table) -> bool:
        """Its rows are stored, or come from tables that only the view itself may read."""
        if table.is_materialized or not table.is_view:
            return True
        view = self.lineage.view(table)
        return view is not None and any(each.label in self._unreadable for each in view.tables)

    def _matching(self, table: Table) -> list[Filter]:
        family = (table, *self.lineage.ancestors(table))
        return [f for f in self.filters if any(_is_for(f, each) for each in family)]

    def _compile(self, rule: Rule) -> Filter:
        compiled = Filter(rule, self.lineage.names)
        tables = [table for table in self.lineage.names.tables if _is_for(compiled, table)]
        if not tables and rule.table:
            raise QueryRefused(f"There is no table '{rule.table}'.")
        if not tables:
            raise QueryRefused(f"No table has the columns {', '.join(compiled.columns)}.")
        for table in tables:
            if missing := compiled.missing_from(table):
                raise QueryRefused(f"The table '{table.label}' has no column '{missing[0]}'.")
        return compiled


def describe(rule: Rule) -> str:
    text = " ".join(rule.filter.split())
    shown = text if len(text) <= 80 else text[:79] + "…"
    return f"The rule `{shown}` for {rule.table or 'every table'}"


def _is_for(compiled: Filter, table: Table) -> bool:
    if compiled.rule.table:
        return table.is_called(compiled.rule.table)
    return not compiled.missing_from(table)
