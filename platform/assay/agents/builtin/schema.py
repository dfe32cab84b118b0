"""Chooses which tables a model sees: all of a small warehouse, the likeliest of a large one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from threading import Event

from assay.agents import limits
from assay.agents.base import AgentContext, DataSource
from assay.agents.builtin.lexical import LexicalIndex, best_first
from assay.agents.builtin.tables import TableWriter, fitting
from assay.sql.catalog import Column, Table

HINT_WEIGHT = 0.5
JOINED_WEIGHT = 0.6
JOINS_FOLLOWED_FROM = 5  # The best matches, whose neighbours a query is likely to need.


class Schema:
    def __init__(self, context: AgentContext, data: DataSource, cancel: Event) -> None:
        catalog = data.catalog
        self.dialect = catalog.dialect
        self._tables = catalog.tables
        self._writer = TableWriter(context, data)
        definitions = (self._writer.definition(table)[0] for table in self._tables)
        whole = fitting(definitions, limits.SCHEMA_CHARACTERS)
        self.is_whole = len(whole) == len(self._tables)
        if self.is_whole:
            values = self._writer.values(((t, t.columns) for t in self._tables), cancel)
            self.overview = "\n\n".join([*whole, values]).strip()
        else:
            self.overview = self._table_names()

    def likeliest(self, topic: str, hints: str, cancel: Event) -> str:
        """`hints` is text that tends to name the right tables, such as similar queries."""
        scores = self._scores(topic)
        for position, score in self._scores(hints).items():
            scores[position] += HINT_WEIGHT * score
        ranked = best_first(self._with_joined(scores)) or range(len(self._tables))
        tables = (self._tables[position] for position in ranked[: limits.CHOSEN_TABLES])
        return self._written(tables, f"{topic} {hints}", limits.SCHEMA_CHARACTERS, cancel)

    def look_up(self, search: str, cancel: Event) -> str:
        terms = set(search.casefold().replace(",", " ").replace('"', "").split())
        named = [n for n, table in enumerate(self._tables) if table.label.casefold() in terms]
        ranked = list(dict.fromkeys([*named, *best_first(self._scores(search))]))
        tables = (self._tables[position] for position in ranked[: limits.LOOKED_UP_TABLES])
        found = self._written(tables, search, limits.LOOK_UP_CHARACTERS, cancel)
        return found or "No table or column matches those words."

    def _table_names(self) -> str:
        names = fitting(map(self._writer.name, self._tables), limits.TABLE_NAMES_CHARACTERS)
        if left_out := len(self._tables) - len(names):
            names.append(f"and {left_out} more")
        return (
            "The warehouse is too large to show whole. The likeliest tables come with each "
            f"question, and look_up_tables finds others. Its tables are: {', '.join(names)}"
        )

    def _written(self, tables: Iterable[Table], topic: str, room: int, cancel: Event) -> str:
        texts: list[str] = []
        shown: list[tuple[Table, Sequence[Column]]] = []
        for table in tables:
            text, columns = self._writer.definition(table, topic)
            if len(text) <= room:
                room -= len(text)
                texts.append(text)
                shown.append((table, columns))
        return "\n\n".join([*texts, self._writer.values(shown, cancel)]).strip()

    def _scores(self, query: str) -> dict[int, float]:
        """From 0 to 1. A word counts for more in a table's name than in its columns."""
        scores: dict[int, float] = defaultdict(float)
        for index, weight in self._indexes:
            for position, score in index.scores(query).items():
                scores[position] += weight * score
        best = max(scores.values(), default=1)
        return defaultdict(float, {position: score / best for position, score in scores.items()})

    def _with_joined(self, scores: dict[int, float]) -> dict[int, float]:
        joined = defaultdict(float, scores)
        for position in best_first(scores)[:JOINS_FOLLOWED_FROM]:
            for other, share in self._neighbours[position].items():
                joined[other] += JOINED_WEIGHT * share * scores[position]
        return joined

    @cached_property
    def _indexes(self) -> list[tuple[LexicalIndex, float]]:
        tables, describe = self._tables, self._writer.description
        columns = (" ".join(f"{c.name} {describe(t, c)}" for c in t.columns) for t in tables)
        return [
            (LexicalIndex(table.label for table in tables), 2.0),
            (LexicalIndex(map(describe, tables)), 1.5),
            (LexicalIndex(columns), 1.5),
        ]

    @cached_property
    def _neighbours(self) -> list[dict[int, float]]:
        """A table needs each table that it points to, but few of the many that point to it."""
        positions = {table.label: n for n, table in enumerate(self._tables)}
        parents = [
            {positions[key.table] for key in table.foreign_keys if key.table in positions} - {n}
            for n, table in enumerate(self._tables)
        ]
        children: dict[int, list[int]] = defaultdict(list)
        for child, own_parents in enumerate(parents):
            for parent in own_parents:
                children[parent].append(child)
        return [
            {child: 1 / len(children[n]) for child in children[n]} | dict.fromkeys(parents[n], 1.0)
            for n in range(len(self._tables))
        ]
