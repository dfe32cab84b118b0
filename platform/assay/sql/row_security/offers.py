"""Drafts the rule that would open a closed table, from those of the tables that it refers to."""

import re
from collections.abc import Iterator, Sequence

from assay.sql.catalog import ForeignKey, Table
from assay.sql.guard.names import quote
from assay.sql.row_security.policy import Policy
from assay.sql.row_security.rules import Rule

_PLAIN_NAME = re.compile(r"(?!(?i:order|group|user)$)([a-z_][a-z0-9_]*|[A-Z_][A-Z0-9_]*)")


def offer_rules(policy: Policy, closed: Sequence[Table]) -> dict[str, Rule]:
    """By label. A grandchild's rule repeats the one offered for its parent."""
    tables = policy.lineage.names.tables
    shut = {table.label for table in closed}
    conditions = {
        table.label: [each.rule.filter for each in filters]
        for table in tables
        if not (table.is_view or table.label in shut) and (filters := policy.filters_on(table))
    }
    offered: dict[str, Rule] = {}
    while found := {
        table.label: rule
        for table in closed
        if table.label not in offered and (rule := _offer(table, policy, conditions))
    }:
        offered |= found
        conditions |= {label: [rule.filter] for label, rule in found.items()}
    return offered


def keys_to(table: Table, parents: Sequence[Table]) -> list[tuple[ForeignKey, Table]]:
    """Its foreign keys to these tables. Where it declares none, `order_id` refers to `orders`."""
    declared = [(key, p) for key in table.foreign_keys for p in parents if key.table == p.label]
    return declared or [
        (ForeignKey(columns=(column.name,), table=parent.label, references=(target.name,)), parent)
        for parent in parents
        if parent.schema == table.schema
        and (column := table.column(f"{parent.name.casefold().removesuffix('s')}_id"))
        and (target := parent.column(column.name) or parent.column("id"))
    ]


def _offer(table: Table, policy: Policy, conditions: dict[str, list[str]]) -> Rule | None:
    rules = (Rule(table=table.label, filter=text) for text in _drafts(table, policy, conditions))
    return next((rule for rule in rules if not Policy(policy.lineage, [rule]).problems), None)


def _drafts(table: Table, policy: Policy, conditions: dict[str, list[str]]) -> Iterator[str]:
    # Nearly every table has an id of its own, which says nothing about another table's.
    others = (f for f in policy.filters if f.attributes and f not in policy.filters_on(table))
    fitting = [f for f in others if set(f.columns) - {"id"} and not f.missing_from(table)]
    if fitting:
        yield _all_of([each.rule.filter for each in fitting])
    names = policy.lineage.names
    keys = keys_to(table, [each for each in names.tables if each.label in conditions])
    # A key that may be NULL would hide the rows that lack it.
    required = {column.name for column in table.columns if not column.nullable}
    keys = [each for each in keys if required.issuperset(each[0].columns)] or keys[:1]
    for always_quote in (False, True) if keys else ():
        yield " AND ".join(
            _through(key, parent, conditions[parent.label], names.dialect, always_quote)
            for key, parent in keys
        )


def _through(
    key: ForeignKey, parent: Table, conditions: list[str], dialect: str, always_quote: bool
) -> str:
    def written(names: Sequence[str], separator: str = ", ") -> str:
        return separator.join(
            quote(name, dialect) if always_quote or not _PLAIN_NAME.fullmatch(name) else name
            for name in names
        )

    own = written(key.columns) if len(key.columns) == 1 else f"({written(key.columns)})"
    source = written([parent.schema] * (parent.label != parent.name) + [parent.name], ".")
    return f"{own} IN (SELECT {written(key.references)} FROM {source} WHERE {_all_of(conditions)})"


def _all_of(conditions: list[str]) -> str:
    # A comment at the end would swallow what follows it.
    ended = [text.strip() + "\n" * ("--" in text) for text in dict.fromkeys(conditions)]
    return ended[0] if len(ended) == 1 else " AND ".join(f"({text})" for text in ended)
