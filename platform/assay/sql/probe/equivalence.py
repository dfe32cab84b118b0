"""Proves two queries the same where they differ only in spelling, so that no search is needed."""

from collections.abc import Hashable

from sqlglot import exp, tokenize

from assay.sql.guard.names import Names
from assay.sql.guard.scopes import Scopes
from assay.sql.parsing import parse

_OPTIONAL_WORDS = {"as", "asc", "inner", ".", ";"}


def is_same_query(one: str, other: str, names: Names) -> bool:
    """Whether they differ only in layout, letter case, aliases and the order of AND or OR.

    False proves nothing.
    """
    return _Outline(one, names).whole == _Outline(other, names).whole


class _Outline:
    """A query's tree, with each column named by the place of its source."""

    def __init__(self, sql: str, names: Names) -> None:
        self._root = root = parse(sql, names.dialect)
        self._names, self._scopes = names, Scopes(names)
        self._places = {id(node): n for n, node in enumerate(root.find_all(exp.Table))}
        columns = list(root.find_all(exp.Column))
        self._labels = {alias.alias.casefold() for alias in root.find_all(exp.Alias)}
        self._bare = {column.name.casefold() for column in columns if not column.table}
        # An alias can go only if all that may refer to it is known by its place instead.
        aliases = {table.alias_or_name.casefold() for table in root.find_all(exp.Table)}
        self._drops_aliases = not any(
            (column.table or column.name).casefold() in aliases and self._source(column) is None
            for column in columns
        )
        # The parser reads some functions, types and signs alike that an engine does not.
        words = {token.text.casefold() for token in tokenize(sql, names.dialect)} - _OPTIONAL_WORDS
        words -= {name.name.casefold() for name in root.find_all(exp.Identifier)}
        self.whole = self._of(root), words

    def _of(self, node: object) -> Hashable:
        if isinstance(node, list):
            return tuple(map(self._of, node))
        if not isinstance(node, exp.Expr):
            return node
        if isinstance(node, exp.Identifier):
            # SQLite reads a quoted word that names nothing as text, whose case counts.
            return (node.name, "quoted") if node.quoted else self._names.key(node)
        if isinstance(node, exp.Column) and (place := self._source(node)) is not None:
            return place, self._names.key(node.this)
        if isinstance(node, exp.And | exp.Or):
            return node.key, frozenset(map(self._of, node.flatten()))
        if isinstance(node, exp.Alias) and self._is_only_a_label(node):
            return self._of(node.this)
        parts = {name: part for name, part in node.args.items() if part not in (None, False, [])}
        if isinstance(node, exp.Table) and self._drops_aliases and not node.alias_column_names:
            parts.pop("alias", None)
        if isinstance(node, exp.Join) and node.kind == "INNER":
            del parts["kind"]
        place = self._places.get(id(node))
        return node.key, place, frozenset((name, self._of(part)) for name, part in parts.items())

    def _source(self, column: exp.Column) -> int | None:
        if column.is_star or (not column.table and column.name.casefold() in self._labels):
            return None
        owners = self._scopes.owners(column)
        if len(owners) != 1 or self._names.key(column.this) not in owners[0].columns:
            return None
        select = owners[0].node.parent_select
        if not column.table and select is not column.parent_select:
            return None  # A nearer source may have a column of that name that is not known.
        return self._places.get(id(owners[0].node))

    def _is_only_a_label(self, alias: exp.Alias) -> bool:
        return alias.parent is self._root and alias.alias.casefold() not in self._bare
