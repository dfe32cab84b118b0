import sqlite3
from contextlib import ExitStack, closing

import pytest

from assay.agents.base import AgentContext, Question
from assay.agents.builtin.agent import BuiltinAgent
from assay.llm.client import Endpoint, Model
from assay.llm.usage import Price
from assay.sql.warehouse import Warehouse
from tests.support.model_server import ModelServer

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price REAL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INT, product_id INT, quantity INT);
INSERT INTO customers VALUES (1, 'Ana', 'Oslo'), (2, 'Bo', 'Lima');
INSERT INTO products VALUES (1, 'Teapot', 3), (2, 'Kettle', 5);
INSERT INTO orders VALUES (1, 1, 2, 4);
"""


class Scene:
    """A built-in agent on a real warehouse and a scripted model server."""

    def __init__(self, server, data, *, max_steps=8, embeds=False, **context):
        self.server, self.requests = server, server.requests
        model = Model(Endpoint(base_url=server.url), "m", price=Price(input=1, output=5))
        self.agent = BuiltinAgent(
            AgentContext(workspace="shop", data=data, **context),
            model,
            max_steps=max_steps,
            embedder=model if embeds else None,
        )

    def ask(self, text="How many?", **options):
        return self.agent.ask(Question(text=text, **options))

    @property
    def last_told(self):
        return self.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def scene(tmp_path):
    with ExitStack() as stack:

        def build(*script, tables=SHOP, **options):
            data, path = None, tmp_path / "shop.sqlite"
            if tables:
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(f"BEGIN; {tables}; COMMIT")
                data = stack.enter_context(Warehouse(f"sqlite:///{path}")).reader()
            return Scene(stack.enter_context(ModelServer(script)), data, **options)

        yield build
