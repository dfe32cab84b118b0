"""Copies a few joined rows until a group or a result has as many rows as a query counts on."""

from collections import defaultdict
from random import Random

from assay.sql.probe.constraints import Database, Record, Spot, text_of
from assay.sql.probe.schema_model import SchemaModel
from assay.sql.probe.targets import Targets

_MOST_ROWS = 6_000
_SMALL_SIZES = (2, 3, 4, 5, 10)
_FIRST_NUMBER = 30  # Past the values that the rows to be copied are likely to hold.


class Multiplier:
    def __init__(self, schema: SchemaModel, targets: Targets, random: Random) -> None:
        self._schema, self._targets, self._random = schema, targets, random
        self._layouts = {layout.label: layout for layout in schema.read}
        self._partners: dict[Spot, list[Spot]] = defaultdict(list)
        links = [pair for layout in schema.read for link in layout.links for pair in link.pairs]
        for a, b in links + targets.joins:
            if a[0] != b[0] and self._is_filled(a) and self._is_filled(b):
                self._partners[a].append(b)
                self._partners[b].append(a)
        self._number = _FIRST_NUMBER

    def multiply(self, database: Database) -> None:
        random, targets = self._random, self._targets
        self._number = _FIRST_NUMBER
        if targets.shares and random.random() < 0.5:
            share = random.choice(targets.shares)
            self._fill_a_group(database, share.denominator)
            self._spoil(
                database, random.choice((share.numerator, share.denominator - share.numerator))
            )
            return
        is_long = random.random() < (0.7 if targets.limits else 0.15)
        if targets.counts or not is_long:
            self._fill_a_group(database, self._near(targets.counts))
        if targets.totals and random.random() < 0.5:
            self._settle(database, *random.choice(targets.totals))
        if is_long:
            outputs = targets.grouped + targets.distinct
            self._copy(database, self._near(targets.limits, above=True), differing=outputs, same=[])

    def _near(self, sizes: set[int], *, above: bool = False) -> int:
        if not sizes:
            return self._random.choice(_SMALL_SIZES)
        changes = (1, 1, 1, 0) if above else (0, 0, 0, 1, 1, -1)
        return self._random.choice(sorted(sizes)) + self._random.choice(changes)

    def _fill_a_group(self, database: Database, size: int) -> None:
        counted = self._targets.counted if self._random.random() < 0.7 else []
        self._copy(database, size, differing=counted, same=self._targets.grouped)

    def _copy(
        self, database: Database, times: int, *, differing: list[Spot], same: list[Spot]
    ) -> None:
        changes = self._changes(differing, same)
        if times * sum(len(database[label]) for label in changes) > _MOST_ROWS:
            return
        originals = {label: list(database[label]) for label in changes}
        for _ in range(times - 1):
            numbers: dict[str, int] = {}  # Values that were equal stay so, and so rows stay joined.
            for label, names in changes.items():
                database[label] += [
                    self._copied(r, label, names, numbers) for r in originals[label]
                ]

    def _copied(self, row: Record, label: str, names: list[str], numbers: dict[str, int]) -> Record:
        copy, pools = dict(row), self._layouts[label].pools
        for name in names:
            if (value := row[name]) is not None:
                if (text := text_of(value)) not in numbers:
                    numbers[text] = self._number = self._number + 1
                is_joined = (label, name) in self._partners
                pool, number = pools[name], numbers[text]
                copy[name] = pool.nth(number) if is_joined else pool.like(value, number)
        return copy

    def _changes(self, differing: list[Spot], same: list[Spot]) -> dict[str, list[str]]:
        """The tables to copy, each with the columns that its keys and joins need to differ."""
        random, read = self._random, self._schema.read
        changes: dict[str, list[str]] = {}
        variety, follows = random.choice((0, 0.5, 1)), random.random() < 0.85

        def add_table(label: str) -> None:
            if label in changes:
                return
            layout, changes[label] = self._layouts[label], []
            for spot in differing:
                if spot[0] == label:
                    add(spot)
            for key in layout.keys:
                if not set(key) & set(changes[label]):
                    spots = [(label, name) for name in random.sample(key, len(key))]
                    add(min(spots, key=lambda spot: (spot in same, spot in self._partners)))
            for name in layout.varied:
                is_free = (label, name) not in self._partners and not layout.pools[name].aimed
                if is_free and (label, name) not in same and random.random() < variety:
                    add((label, name))

        def add(spot: Spot) -> None:
            label, name = spot
            if not self._is_filled(spot) or name in changes.get(label, ()):
                return
            if label not in changes:
                differing.append(spot)
                add_table(label)
                return
            changes[label].append(name)
            for partner in self._partners.get(spot, ()):
                if follows or name in self._layouts[label].linked:
                    add(partner)

        differing = list(differing)
        for spot in list(differing):
            add(spot)
        if not changes or random.random() < 0.3:
            add_table(random.choice((read[-1], random.choice(read))).label)
        return changes

    def _settle(self, database: Database, spot: Spot, total: float) -> None:
        """Makes a column add up to what its sum is compared with."""
        if self._is_filled(spot) and (rows := database[spot[0]]):
            pool = self._layouts[spot[0]].pools[spot[1]]
            each, rest = pool.fit(1), pool.fit(total - len(rows) + 1)
            for row in rows if each is not None and rest is not None else ():
                row[spot[1]] = rest if row is rows[0] else each

    def _spoil(self, database: Database, count: int) -> None:
        """Makes some rows fail one test, so that those that pass it are an exact share."""
        longest = max(self._layouts, key=lambda label: len(database[label]))
        pools = self._layouts[longest].pools
        if tested := [name for name in self._layouts[longest].varied if pools[name].aimed]:
            pool = pools[name := self._random.choice(tested)]
            others = [value for value in (*pool.plain, *pool.edges) if value not in pool.aimed]
            for row in database[longest][:count] if others else ():
                row[name] = others[0]

    def _is_filled(self, spot: Spot) -> bool:
        return spot[0] in self._layouts and spot[1] in self._layouts[spot[0]].pools
