"""A form of an expression that is the same under any aliases, and through any CTE."""

import hashlib
from collections.abc import Iterator
from decimal import Decimal

from sqlglot import exp

from assay.sql.catalog import Catalog
from assay.sql.mutations import clauses, trees
from assay.sql.mutations.query import Field, Query, Source

_SYMMETRIC = (exp.EQ, exp.NEQ, exp.Add, exp.Mul, exp.And, exp.Or)
_MIRRORS = {"lt": "gt", "lte": "gte"}
# A chain of CTEs that each use a column twice would double a signature at every step.
_LONGEST_SIGNATURE = 400


class SignedQuery(Query):
    """A query whose parts can be compared with another's."""

    def __init__(self, sql: str, catalog: Catalog) -> None:
        super().__init__(sql, catalog)
        self._roles: dict[Source, int] = {}
        self._signed: dict[int, tuple[exp.Expr, str]] = {}
        self._tested: dict[int, set[str]] = {}
        self._tables: dict[Source, frozenset[str]] = {}

    def set_roles(self, roles: dict[Source, int]) -> None:
        """Numbers that tell apart the uses of one table in a self-join."""
        self._roles = roles
        self._signed.clear()
        self._tested.clear()

    def sign(self, node: exp.Expr | Field | None) -> str:
        if isinstance(node, Field):
            role = "'" * self._roles.get(node.source, 0)
            return role + (self.sign(node.definition) if node.definition else _label(node))
        if node is None:
            return ""
        if id(node) not in self._signed:
            self._signed[id(node)] = node, "itself"  # A recursive CTE comes back here.
            text = self._sign(node)
            if len(text) > _LONGEST_SIGNATURE:
                text = hashlib.sha256(text.encode(errors="replace")).hexdigest()
            self._signed[id(node)] = node, text
        return self._signed[id(node)][1]

    def atoms(self, condition: exp.Expr) -> set[str]:
        """Its signature, or for BETWEEN, those of its two comparisons."""
        if not isinstance(condition, exp.Between):
            return {self.sign(condition)}
        value, low, high = (self.sign(condition.args[part]) for part in ("this", "low", "high"))
        return {f"gte({value},{low})", f"gte({high},{value})"}

    def tested(self, select: exp.Select) -> set[str]:
        """The atoms of all of a SELECT's conditions, with those that USING stands for."""
        if id(select) not in self._tested:
            ends = (sorted(map(self.sign, (k.near, k.far))) for k in self.using_links(select))
            atoms = {atom for each in clauses.conditions(select) for atom in self.atoms(each)}
            self._tested[id(select)] = atoms | {f"eq({left},{right})" for left, right in ends}
        return self._tested[id(select)]

    def tables(self, source: Source) -> frozenset[str]:
        """The tables whose rows the source is made of."""
        if source not in self._tables:
            self._tables[source] = frozenset()
            inner = (s for select in arms(source.body) for s in self.sources(select))
            below = frozenset(table for each in inner for table in self.tables(each))
            self._tables[source] = below or frozenset([source.label])
        return self._tables[source]

    def name(self, source: Source) -> str:
        return ", ".join(sorted(self.tables(source)))

    def columns(self, node: exp.Expr) -> list[str]:
        """The table columns that an expression reads outside of its subqueries."""
        found = (part for part in clauses.own_nodes(node) if isinstance(part, exp.Column))
        return sorted({self._column_label(column) for column in found})

    def plain(self, node: exp.Expr) -> str:
        """The expression with tables' names in the place of aliases."""
        draft = trees.Draft(node)
        for column in node.find_all(exp.Column):
            draft[column].replace(exp.Var(this=self._column_label(column)))
        return trees.write(draft.tree, self.dialect)

    def origin(self, field: Field) -> Field:
        """The field that CTEs and subqueries merely pass on as this one."""
        seen = {field}
        while field.definition:
            inner = field.definition
            below = inner if isinstance(inner, Field) else self.field(inner)
            if below is None or below in seen:
                break
            seen.add(field := below)
        return field

    def _column_label(self, column: exp.Column) -> str:
        field = self.field(self.meaning(column))
        return _label(self.origin(field)) if field else column.name.casefold()

    def _sign(self, node: exp.Expr) -> str:
        if (meaning := self.meaning(node)) is not node:
            return self.sign(meaning)
        match node:
            case exp.Paren() | exp.Alias() | exp.Subquery():
                return self.sign(node.this)
            case exp.Column():
                return self.sign(self.field(node)) or node.name.casefold()
            case exp.Literal():
                return repr(node.name) if node.is_string else node.name
            case exp.Count() if not node.this or isinstance(node.this, exp.Literal | exp.Star):
                return "count(*)"
            case exp.Between():
                return "&".join(sorted(self.atoms(node)))
            case exp.Select():
                return self._sign_select(node)
        parts = list(self._parts(node))
        if node.key in _MIRRORS:
            return f"{_MIRRORS[node.key]}({','.join(reversed(parts))})"
        return f"{node.key}({','.join(sorted(parts) if isinstance(node, _SYMMETRIC) else parts)})"

    def _parts(self, node: exp.Expr) -> Iterator[str]:
        for name in node.arg_types:
            part = node.args.get(name)
            if isinstance(part, list):
                items = [self.sign(i) if isinstance(i, exp.Expr) else str(i) for i in part]
                yield from sorted(items) if isinstance(node, exp.In) else items
            elif isinstance(part, exp.Expr):
                yield self.sign(part)
            elif part and name not in ("quoted", "big_int"):
                yield f"{name}={part}".casefold()

    def _sign_select(self, select: exp.Select) -> str:
        sources = [
            (source.join.side if source.join else "") + (self.sign(source.body) or source.label)
            for source in self.sources(select)
        ]
        parts = [
            [self.sign(item) for item in select.expressions],
            sorted(sources),
            sorted(atom for each in clauses.conditions(select) for atom in self.atoms(each)),
            sorted(map(self.sign, clauses.group_keys(select))),
            [self.sign(select.args.get(name)) for name in ("distinct", "order", "limit", "offset")],
        ]
        return f"select({';'.join(','.join(part) for part in parts)})"


def arms(query: exp.Expr | None) -> list[exp.Select]:
    """The SELECTs whose rows a query returns: itself, or those of its set operations."""
    if isinstance(query, exp.SetOperation):
        return [*arms(query.this), *arms(query.expression)]
    if isinstance(query, exp.Subquery):
        return arms(query.this)
    return [query] if isinstance(query, exp.Select) else []


def scale(query: SignedQuery, node: exp.Expr) -> tuple[Decimal, list[str]]:
    """A product or quotient, as its constant factor and the signatures of its other terms."""
    node = clauses.without_brackets(node)
    if isinstance(node, exp.Literal) and node.is_number and Decimal(node.name):
        return Decimal(node.name), []
    if not isinstance(node, exp.Mul | exp.Div):
        return Decimal(1), [query.sign(node)]
    (left, above), (right, terms) = scale(query, node.left), scale(query, node.right)
    if isinstance(node, exp.Mul):
        return left * right, sorted(above + terms)
    return left / right, sorted(above + [f"/{term}" for term in terms])


def _label(field: Field) -> str:
    name = field.name.name.casefold()
    return f"{field.source.table.label.casefold()}.{name}" if field.source.table else name
