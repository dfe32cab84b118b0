"""Writes an expression of the reference in the names that a SELECT of the answer can use."""

from dataclasses import dataclass, field

from sqlglot import exp

from assay.sql.explain.alignment import Alignment, Blocks
from assay.sql.explain.move import Move, bracketed
from assay.sql.explain.signatures import arms
from assay.sql.mutations import clauses
from assay.sql.mutations.query import Field, Source, cte_of, scopes
from assay.sql.mutations.trees import Draft

_MOST_EXPANSIONS = 50


class _Untranslatable(Exception):
    pass


@dataclass
class Translated:
    node: exp.Expr
    needs: tuple[Move, ...]


@dataclass
class _Progress:
    needs: list[Move] = field(default_factory=list)
    expansions: int = 0


class Translator:
    def __init__(self, alignment: Alignment, blocks: Blocks) -> None:
        self.alignment, self.blocks = alignment, blocks
        self.answer, self.reference = alignment.answer, alignment.reference
        self.ours, self.theirs = blocks.ours, blocks.theirs
        # The sources that a move would add, each with its name there.
        self.joined: dict[Source, tuple[exp.Identifier, Move | None]] = {}
        self._fields: dict[str, Field] = {}
        for select in (self.ours, *scopes(self.ours)):
            for source in self.answer.sources(select):
                for each in source.fields.values():
                    self._fields.setdefault(self.answer.sign(each), each)

    def translate(self, node: exp.Expr) -> Translated | None:
        """None where the answer has nothing that could stand for one of its names."""
        progress = _Progress()
        try:
            translated = self._whole(self.reference.meaning(node), progress)
        except _Untranslatable:
            return None
        return Translated(translated, tuple(dict.fromkeys(progress.needs)))

    def _whole(self, root: exp.Expr, progress: _Progress) -> exp.Expr:
        progress.expansions += 1
        if progress.expansions > _MOST_EXPANSIONS:  # As a recursive CTE would never end.
            raise _Untranslatable
        draft, inside = Draft(root), set(map(id, root.walk()))
        own = set(map(id, clauses.own_nodes(root))) if not isinstance(root, exp.Query) else set()
        waiting = [root]
        while waiting:
            node, new = waiting.pop(), None
            if isinstance(node, exp.Column) and not self._is_bound(node, inside):
                new = self._column(node, progress, is_nested=id(node) not in own)
            elif isinstance(node, exp.Func) and id(node) in own:
                new = self._computed(node)
            elif (cte := cte_of(node)) and id(cte) not in inside:
                new = self._cte(node, cte, progress)
            if new:
                draft[node].replace(bracketed(new, draft[node].parent))
            else:
                waiting += node.iter_expressions()
        return draft.tree

    def _is_bound(self, column: exp.Column, inside: set[int]) -> bool:
        """Whether it names something within the expression, which is copied along with it."""
        owner = self.reference.owner(column)
        return id(owner.select if owner else column.find_ancestor(exp.Query)) in inside

    def _computed(self, call: exp.Expr) -> exp.Expr | None:
        """The column in which a CTE of the answer has already worked this out."""
        found = self._fields.get(self.reference.sign(call))
        is_regrouped = clauses.is_aggregate(call) and clauses.is_grouped(self.ours)
        return self._written(found, is_nested=False) if found and not is_regrouped else None

    def _column(self, column: exp.Column, progress: _Progress, *, is_nested: bool) -> exp.Expr:
        if (meaning := self.reference.meaning(column)) is not column:
            return self._whole(meaning, progress)
        if (theirs := self.reference.field(column)) is None:
            return exp.Column(this=column.this.copy())
        return self._field(theirs, progress, is_nested=is_nested)

    def _field(self, theirs: Field, progress: _Progress, *, is_nested: bool) -> exp.Expr:
        if theirs.source in self.joined:
            name, move = self.joined[theirs.source]
            progress.needs += [*move.needs, move] if move else []
            return exp.Column(this=theirs.name.copy(), table=name.copy())
        if ours := self._counterpart(theirs):
            return self._written(ours, is_nested=is_nested)
        for link in self.reference.links(theirs.source.select):
            if link.near is theirs and (ours := self._counterpart(link.far)):
                return self._written(ours, is_nested=is_nested)
        if isinstance(theirs.definition, Field):
            return self._field(theirs.definition, progress, is_nested=is_nested)
        if theirs.definition is None:
            raise _Untranslatable
        return self._whole(theirs.definition, progress)

    def _counterpart(self, theirs: Field) -> Field | None:
        signature = self.reference.sign(theirs)
        source = self.blocks.sources.get(theirs.source) or self.alignment.sources.get(theirs.source)
        is_visible = source and any(source.select is s for s in (self.ours, *scopes(self.ours)))
        fields = source.fields if source and is_visible else {}
        same = (each for each in fields.values() if self.answer.sign(each) == signature)
        return (
            next(same, None)
            or fields.get(theirs.name.name.casefold())
            or self._fields.get(signature)
        )

    def _written(self, ours: Field, *, is_nested: bool) -> exp.Column:
        is_alone = self.answer.sources(self.ours) == [ours.source] and not self.joined
        return ours.column(qualified=is_nested or not is_alone)

    def _cte(self, table: exp.Expr, cte: exp.CTE, progress: _Progress) -> exp.Expr:
        """The answer's own CTE if it has the same columns, or else the reference's, inlined."""
        alias = exp.TableAlias(this=(table.args.get("alias") or table).this.copy())
        partner = self.alignment.partner(next(iter(arms(cte.this)), cte))
        ours = partner.parent if partner else None
        if isinstance(ours, exp.CTE) and set(cte.named_selects) <= set(ours.named_selects):
            is_named_so = ours.alias == alias.name
            name = ours.args["alias"].this.copy()
            return exp.Table(this=name, alias=None if is_named_so else alias)
        return exp.Subquery(this=self._whole(cte.this, progress), alias=alias)
