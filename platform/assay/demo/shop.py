"""The demo's warehouse: two years of a made-up web shop."""

import random
import sqlite3
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import date, datetime, time, timedelta
from itertools import accumulate, count, product
from pathlib import Path
from typing import NamedTuple, TypeVar

from assay.files.documents import write_file

SCHEMA = """
CREATE TABLE categories (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);
CREATE TABLE products (
    id INTEGER PRIMARY KEY,
    category_id INTEGER NOT NULL REFERENCES categories (id),
    name TEXT NOT NULL UNIQUE,
    list_price REAL NOT NULL,
    unit_cost REAL,
    launched_on DATE NOT NULL
);
CREATE TABLE customers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT UNIQUE,
    region TEXT NOT NULL,
    segment TEXT NOT NULL,
    referral_source TEXT,
    signed_up_on DATE NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    region TEXT NOT NULL,
    ordered_at TIMESTAMP NOT NULL,
    status TEXT NOT NULL,
    channel TEXT NOT NULL,
    coupon TEXT,
    shipped_on DATE,
    total REAL NOT NULL
);
CREATE TABLE order_lines (
    order_id INTEGER NOT NULL REFERENCES orders (id),
    product_id INTEGER NOT NULL REFERENCES products (id),
    quantity INTEGER NOT NULL,
    unit_price REAL NOT NULL,
    PRIMARY KEY (order_id, product_id)
) WITHOUT ROWID;
CREATE TABLE refunds (
    id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (id),
    refunded_on DATE NOT NULL,
    amount REAL NOT NULL,
    reason TEXT
);
CREATE VIEW monthly_revenue AS
    SELECT strftime('%Y-%m', ordered_at) AS month, region,
           COUNT(*) AS orders, ROUND(SUM(total), 2) AS revenue
    FROM orders
    WHERE status = 'paid'
    GROUP BY month, region;
"""
INDEXES = """
CREATE INDEX products_by_category ON products (category_id);
CREATE INDEX orders_by_customer ON orders (customer_id);
CREATE INDEX orders_by_time ON orders (ordered_at);
CREATE INDEX order_lines_by_product ON order_lines (product_id);
CREATE INDEX refunds_by_order ON refunds (order_id);
ANALYZE;
"""

FIRST_DAY, LAST_DAY = date(2024, 1, 1), date(2025, 12, 31)
DAYS = [FIRST_DAY + timedelta(days) for days in range((LAST_DAY - FIRST_DAY).days + 1)]
DEMAND_BY_MONTH = (85, 78, 90, 95, 100, 98, 92, 90, 100, 108, 150, 170)
LINES_PER_CUSTOMER = 12

# Each category's goods, with the price of the plainest range in euros.
GOODS = {
    "Kitchen": {"Chef's Knife": 39, "Skillet": 34, "Kettle": 29, "Cutting Board": 17},
    "Home": {"Desk Lamp": 32, "Wool Throw": 49, "Wall Clock": 24, "Candle": 9},
    "Garden": {"Pruning Shears": 19, "Planter": 14, "Garden Hose": 27, "Bird Feeder": 16},
    "Outdoors": {"Daypack": 44, "Tent": 119, "Water Bottle": 12, "Headlamp": 21},
    "Electronics": {"Headphones": 59, "Speaker": 45, "Power Bank": 25, "Charging Cable": 7},
    "Stationery": {"Notebook": 6, "Fountain Pen": 22, "Planner": 13, "Desk Organiser": 18},
}
RANGES = {"Everyday": 1.0, "Classic": 1.3, "Studio": 1.7, "Heritage": 2.2}
FIRST_NAMES = (
    "Ada Amir Anna Ben Carla Chen Dara Elif Emma Felix Hana Hugo Ines Ivan Jonas José Kofi Lars "
    "Lena Luca Maya Mei Nadia Noah Olga Omar Priya Rosa Sven Tariq Yuki Zoë"
)
LAST_NAMES = (
    "Adeyemi Berg Costa Dubois Eriksen Fischer García Haddad Ito Jansen Kaya Kim Kowalski Larsen "
    "Meyer Moreau Müller Nguyen Novak O'Brien Okafor Patel Popescu Rossi Sato Silva Weber Zhang"
)

T = TypeVar("T")


def _urn(weights: dict[T, int]) -> list[T]:
    """Each value as often as its weight, to draw from."""
    return list(Counter(weights).elements())


REGIONS = _urn({"north": 31, "south": 24, "east": 18, "west": 27})
SEGMENTS = _urn({"consumer": 88, "business": 12})
REFERRAL_SOURCES = _urn({"search": 34, "social": 22, "friend": 15, "newsletter": 9, None: 20})
CHANNELS = _urn({"web": 56, "app": 33, "marketplace": 11})
COUPONS = _urn({None: 80, "WELCOME10": 9, "FRIENDS15": 7, "VIP20": 4})
STATUSES = _urn({"paid": 93, "cancelled": 6, "pending": 1})
LAST_WEEK_STATUSES = _urn({"paid": 66, "cancelled": 4, "pending": 30})
BASKET_SIZES = _urn({1: 18, 2: 24, 3: 22, 4: 16, 5: 11, 6: 6, 8: 3})
QUANTITIES = {"consumer": _urn({1: 80, 2: 15, 3: 5}), "business": _urn({1: 7, 2: 6, 4: 4, 10: 3})}
DAYS_TO_SHIP = _urn({0: 15, 1: 42, 2: 24, 3: 11, 5: 6, 9: 2})
LINES_RETURNED = _urn({0: 91, 1: 7, 2: 2})
REFUND_REASONS = _urn({"changed mind": 36, "damaged": 24, "wrong item": 14, "late": 9, None: 17})


class Product(NamedTuple):
    id: int
    category_id: int
    name: str
    list_price: float
    unit_cost: float | None
    launched_on: str


class Customer(NamedTuple):
    id: int
    name: str
    email: str | None
    region: str
    segment: str
    referral_source: str | None
    signed_up_on: str


class Order(NamedTuple):
    id: int
    customer_id: int
    region: str
    ordered_at: str
    status: str
    channel: str
    coupon: str | None
    shipped_on: str | None
    total: float


class Line(NamedTuple):
    order_id: int
    product_id: int
    quantity: int
    unit_price: float


class Refund(NamedTuple):
    id: int
    order_id: int
    refunded_on: str
    amount: float
    reason: str | None


def build_shop(path: Path, *, seed: int = 1, order_lines: int = 100_000) -> None:
    """The same arguments always give the same rows."""
    shop = _Shop(random.Random(seed), order_lines)
    tables: dict[str, Sequence[tuple[object, ...]]] = {
        "categories": list(enumerate(GOODS, start=1)),
        "products": shop.products,
        "customers": shop.customers,
        "orders": shop.orders,
        "order_lines": shop.lines,
        "refunds": shop.refunds,
    }
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        for table, rows in tables.items():
            if rows:
                marks = ", ".join("?" * len(rows[0]))
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        database.executescript(INDEXES)
        write_file(path, database.serialize())


class _Shop:
    def __init__(self, chance: random.Random, order_lines: int) -> None:
        self.chance = chance
        self.products = list(self._products())
        self.customers = list(self._customers(order_lines // LINES_PER_CUSTOMER + 1))
        self.orders: list[Order] = []
        self.lines: list[Line] = []
        self.refunds: list[Refund] = []
        # The newest products are listed on the last day, so no one has bought them yet.
        self.on_sale = [p for p in self.products if p.launched_on == str(FIRST_DAY)]
        appeal = (chance.uniform(1, 4) / item.list_price**0.5 for item in self.on_sale)
        self.appeal = list(accumulate(appeal))
        self.sign_ups = [customer.signed_up_on for customer in self.customers]
        sizes = list(self._basket_sizes(order_lines))
        for moment, size in zip(self._moments(len(sizes)), sizes, strict=True):
            self._add_order(moment, size)

    def _products(self) -> Iterator[Product]:
        ids = count(1)
        for category_id, goods in enumerate(GOODS.values(), start=1):
            for (good, base), (range_name, markup) in product(goods.items(), RANGES.items()):
                price = round(round(base * markup) - 0.05, 2)
                cost = round(price * self.chance.uniform(0.4, 0.65), 2)
                is_new = range_name == "Heritage" and self.chance.random() < 0.2
                launch = str(LAST_DAY if is_new else FIRST_DAY)
                name = f"{range_name} {good}"
                yield Product(next(ids), category_id, name, price, None if is_new else cost, launch)

    def _customers(self, number: int) -> Iterator[Customer]:
        at_opening = number // 20 + 1
        days = [FIRST_DAY] * at_opening + sorted(self.chance.choices(DAYS, k=number - at_opening))
        first_names, last_names = FIRST_NAMES.split(), LAST_NAMES.split()
        for customer_id, day in enumerate(days, start=1):
            yield Customer(
                id=customer_id,
                name=f"{self.chance.choice(first_names)} {self.chance.choice(last_names)}",
                email=f"c{customer_id}@example.com" if self.chance.random() < 0.94 else None,
                region=self.chance.choice(REGIONS),
                segment=self.chance.choice(SEGMENTS),
                referral_source=self.chance.choice(REFERRAL_SOURCES),
                signed_up_on=str(day),
            )

    def _basket_sizes(self, lines: int) -> Iterator[int]:
        while lines > 0:
            size = min(self.chance.choice(BASKET_SIZES), lines)
            lines -= size
            yield size

    def _moments(self, number: int) -> list[datetime]:
        """When the orders come: more as the shop grows, at weekends, and before Christmas."""
        demand = [
            DEMAND_BY_MONTH[day.month - 1] * (1 + age / 1000) * (1.2 if day.weekday() > 4 else 1)
            for age, day in enumerate(DAYS)
        ]
        return sorted(
            datetime.combine(day, time())
            + timedelta(seconds=int(self.chance.triangular(0, 86_399, 70_000)))
            for day in self.chance.choices(DAYS, demand, k=number)
        )

    def _add_order(self, moment: datetime, size: int) -> None:
        order_id, day = len(self.orders) + 1, moment.date()
        signed_up = bisect_right(self.sign_ups, str(day))
        customer = self.customers[self.chance.randrange(signed_up)]
        coupon = self.chance.choice(COUPONS)
        lines = self._basket(
            order_id, size, customer, percent_off=int(coupon[-2:]) if coupon else 0
        )
        status = self.chance.choice(LAST_WEEK_STATUSES if (LAST_DAY - day).days < 7 else STATUSES)
        shipping_day = day + timedelta(self.chance.choice(DAYS_TO_SHIP))
        shipped = status == "paid" and shipping_day <= LAST_DAY
        order = Order(
            id=order_id,
            customer_id=customer.id,
            region=customer.region,
            ordered_at=str(moment),
            status=status,
            channel=self.chance.choice(CHANNELS),
            coupon=coupon,
            shipped_on=str(shipping_day) if shipped else None,
            total=round(sum(line.quantity * line.unit_price for line in lines), 2),
        )
        self.orders.append(order)
        self.lines += lines
        if shipped:
            self._add_refunds(lines, shipping_day)

    def _basket(self, order_id: int, size: int, buyer: Customer, *, percent_off: int) -> list[Line]:
        chosen: set[Product] = set()
        while len(chosen) < size:
            chosen.update(self.chance.choices(self.on_sale, cum_weights=self.appeal))
        return [
            Line(
                order_id,
                item.id,
                quantity=self.chance.choice(QUANTITIES[buyer.segment]),
                unit_price=round(item.list_price * (100 - percent_off) / 100, 2),
            )
            for item in sorted(chosen)
        ]

    def _add_refunds(self, lines: list[Line], shipping_day: date) -> None:
        """Each returned line is refunded by itself, so an order can have several refunds."""
        returned = min(len(lines), self.chance.choice(LINES_RETURNED))
        for line in self.chance.sample(lines, returned):
            day = shipping_day + timedelta(self.chance.randint(3, 30))
            if day <= LAST_DAY:
                amount = round(line.quantity * line.unit_price, 2)
                reason = self.chance.choice(REFUND_REASONS)
                refund = Refund(len(self.refunds) + 1, line.order_id, str(day), amount, reason)
                self.refunds.append(refund)
