"""Makes up databases: at random, by changing one that gave rows, and by multiplying a few rows."""

from collections.abc import Collection, Sequence
from random import Random

from assay.sql.probe.boundaries import Boundary
from assay.sql.probe.constraints import Constraint, Database, Record
from assay.sql.probe.world import Layout, World

_MOST_ROWS_TO_CHANGE = 30
_WHOLE_POOL = 100


class Generator:
    def __init__(
        self, world: World, boundaries: Sequence[Boundary], sizes: Collection[int], random: Random
    ) -> None:
        self._world, self._boundaries, self._random = world, boundaries, random
        self._sizes = sorted(sizes)
        self._lively: list[Database] = []
        self._made = 0
        self._aim, self._spread, self._nulls = 1.0, 2, 0.0

    def next(self) -> Database:
        random = self._random
        self._made += 1
        self._aim = random.choice((0.5, 0.8, 0.9, 1.0))
        self._spread = random.choice((2, 3, 5, _WHOLE_POOL))
        self._nulls = random.choice((0, 0, 0.1, 0.3))
        if self._made % (3 if self._sizes else 8) == 0:
            database = self._multiplied()
        elif self._lively and random.random() < 0.55:
            database = self._changed(random.choice(self._lively))
        else:
            database = self._scattered(random.choice((2, 3, 4, 6)))
        return self._world.mend(database)

    def keep(self, database: Database) -> None:
        """For one whose rows got through the joins and filters, which is the hard part."""
        if sum(map(len, database.values())) <= _MOST_ROWS_TO_CHANGE:
            self._lively.append(database)

    def _scattered(self, most: int) -> Database:
        database: Database = {label: [] for label in self._world.layouts}
        for layout in self._world.read:
            for _ in range(self._random.randint(max(1, most - 2), most)):
                database[layout.label].append(self._row(layout, database))
        self._put_on_boundaries(database)
        return database

    def _row(self, layout: Layout, database: Database) -> Record:
        row = dict(layout.filler)
        for name in layout.varied:
            self._redraw(row, name, layout)
        for link in layout.links:
            self._relink(row, link, layout, database)
        for key in layout.keys:  # Settled now, for other rows are about to refer to it.
            if len(key) == 1 and key[0] not in layout.linked:
                taken = [other[key[0]] for other in database[layout.label]]
                for n in range(1, len(taken) + 2):
                    if row[key[0]] in taken:
                        row[key[0]] = layout.pools[key[0]].nth(n)
        return row

    def _redraw(self, row: Record, name: str, layout: Layout) -> None:
        if name not in layout.required and self._random.random() < self._nulls:
            row[name] = None
        else:
            row[name] = layout.pools[name].draw(self._random, self._aim, self._spread)

    def _relink(self, row: Record, link: Constraint, layout: Layout, database: Database) -> None:
        parents = database[link.parent]
        is_optional = not layout.required.issuperset(link.columns)
        if link.parent == link.table:  # Only earlier rows, so that a hierarchy has no loop.
            parents = parents[: next((n for n, r in enumerate(parents) if r is row), len(parents))]
            if not parents:
                self._world.point(row, link, None if is_optional else row)
        if parents:
            is_null = is_optional and self._random.random() < self._nulls
            self._world.point(row, link, None if is_null else self._random.choice(parents))

    def _put_on_boundaries(self, database: Database) -> None:
        for boundary in self._boundaries:
            if self._random.random() < 0.6:
                place = self._random.choice((0, 0, 1, None))
                for (label, name), wanted in boundary(self._random).items():
                    value = self._world.layouts[label].pools[name].fit(wanted)
                    for n, row in enumerate(database[label] if value is not None else ()):
                        if place is None or n == place % len(database[label]):
                            row[name] = value

    def _changed(self, original: Database) -> Database:
        random = self._random
        database = {label: [dict(row) for row in rows] for label, rows in original.items()}
        self._aim = random.choice((0, 0.5))
        for _ in range(random.randint(1, 4)):
            layout = random.choice(self._world.read)
            rows, move = database[layout.label], random.random()
            if not rows or move < 0.15:
                rows.append(self._row(layout, database))
            elif move < 0.25:
                database = self._world.without(database, [random.choice(rows)])
            elif move < 0.3:
                self._put_on_boundaries(database)
            else:
                row = random.choice(rows)
                if move < 0.55:
                    rows.append(row := dict(row))
                self._change_cell(row, layout, database)
        return database

    def _change_cell(self, row: Record, layout: Layout, database: Database) -> None:
        if layout.varied:
            name = self._random.choice(layout.varied)
            self._redraw(row, name, layout)
            for link in layout.links:
                if name in link.columns:
                    self._relink(row, link, layout, database)

    def _multiplied(self) -> Database:
        """One row in each table, all joined, and then as many copies of some as a count needs."""
        random = self._random
        self._aim, self._nulls = 1.0, 0.0
        self._spread = random.choice((1, 1, 2))
        database = self._scattered(1)
        sizes = [size + random.choice((0, 0, 1, 1, -1)) for size in self._sizes] or [2, 3, 12]
        if random.random() < 0.25:  # As for many groups that must each be large enough.
            self._multiply(database, min(min(sizes), 5))
        self._multiply(database, random.choice(sizes))
        if random.random() < 0.25:
            layout = random.choice(self._world.read)
            database[layout.label].append(self._row(layout, database))
        return database

    def _multiply(self, database: Database, times: int) -> None:
        random = self._random
        variety = random.choice((0, 0.5, 1, 1))
        originals = {label: list(rows) for label, rows in database.items()}
        copies: dict[str, list[Record]] = {}
        for layout in self._tables_to_copy():
            rows = originals[layout.label]
            keyed = {name for key in layout.keys for name in key}
            differing = [
                name
                for name, pool in layout.pools.items()
                if name in keyed
                or (name in layout.varied and not pool.aimed and random.random() < variety)
            ]
            made = copies[layout.label] = []
            for n in range(len(rows), len(rows) * times):
                row = dict(rows[n % len(rows)])
                for name in differing:
                    if name not in layout.linked or not _parent_is_read(name, layout, self._world):
                        row[name] = layout.pools[name].nth(n + 2)
                for link in layout.links:
                    if link.parent != link.table and (parents := copies.get(link.parent)):
                        self._world.point(row, link, parents[len(made) // len(rows) % len(parents)])
                made.append(row)
            database[layout.label] += made

    def _tables_to_copy(self) -> list[Layout]:
        """Some tables, with the parents that their keys need, and often all that hangs on them."""
        random, read = self._random, self._world.read
        chosen = {random.choice((read[-1], random.choice(read))).label}
        if random.random() < 0.5:
            chosen |= {layout.label for layout in read if random.random() < 0.7}
        for layout in reversed(read):
            for key in layout.keys if layout.label in chosen else ():
                parents = [link.parent for link in layout.links if set(link.columns) & set(key)]
                if layout.linked.issuperset(key) and chosen.isdisjoint(parents):
                    chosen.add(random.choice(parents))
        if random.random() < 0.6:
            for layout in read:
                if any(link.parent in chosen for link in layout.links):
                    chosen.add(layout.label)
        return [layout for layout in read if layout.label in chosen]


def _parent_is_read(name: str, layout: Layout, world: World) -> bool:
    parents = {link.parent for link in layout.links if name in link.columns}
    return any(other.label in parents for other in world.read)
