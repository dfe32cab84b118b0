from concurrent.futures import ThreadPoolExecutor

import pytest

from assay.agents.base import EndUserSnapshot, GoldenAsset
from assay.core.cases import Turn
from assay.core.charts import Chart
from assay.sql.warehouse import Reader
from tests.support.model_server import ToolCall, prompt_of

FILLER = ", ".join(f"measure_{n} REAL" for n in range(20))
LARGE = "".join(f"CREATE TABLE archive_{n} ({FILLER});" for n in range(497)) + (
    "CREATE TABLE parties (id INTEGER PRIMARY KEY, legal_name TEXT);"
    "CREATE TABLE shipments (sent_to INT REFERENCES parties (id), carrier TEXT);"
    "CREATE TABLE zq9 (amt REAL); INSERT INTO shipments VALUES (1, 'Pigeon')"
)


def test_the_context_reaches_the_model(scene):
    chart = Chart(type="pie", x="a", y="b")
    shop = scene(
        "Hi",
        prompt="Be brief.",
        skills={"revenue": "Less refunds."},
        descriptions={"ORDERS": "One per sale.", "Customers.CITY": "Home town.", "gone": "Stale."},
        scanned=["CUSTOMERS.city"],
        golden=[GoldenAsset(key="g", question="Split?", sql="SELECT 42", chart=chart)],
        end_user=EndUserSnapshot(name="nora", tenant="globex", attributes={"region": "north"}),
    )
    shop.ask(instructions="In euros.", history=[Turn(role="user", content="Earlier")])
    prompt = prompt_of(shop.requests[0])
    wanted = ["Be brief.", "Less refunds.", "One per sale.", "city TEXT -- Home town.", "'Oslo'"]
    wanted += ["SELECT 42", '"pie"', "globex", "north", "Earlier"]
    assert [text for text in wanted if text not in prompt] == []
    assert [text for text in ("Teapot", "Ana", "Stale.") if text in prompt] == []
    assert shop.last_told == "How many?\n\nIn euros."


@pytest.mark.parametrize("embeds", [False, True])
def test_the_most_similar_assets_are_shown_but_never_the_cases_own(scene, embeds):
    asked = {f"filler{n}": f"Stock of depot {n}" for n in range(600)}
    asked |= {"own": "Refund totals?", "twin": "refund  TOTALS", "near": "Monthly refund totals"}
    golden = [GoldenAsset(key=k, question=q, sql=f"SELECT '{k}'") for k, q in asked.items()]
    shop = scene("Hi", golden=golden, embeds=embeds)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda key: shop.ask("Refund totals?", case_key=key), ["own", "twin", "x"]))
    shop.ask("Refund totals?")
    *tests, live = [prompt_of(request) for request in shop.requests if "messages" in request]
    assert all("'near'" in p and "'own'" not in p and "'twin'" not in p for p in tests)
    assert "'own'" in live
    embedded = sum(len(request.get("input", ())) for request in shop.requests)
    assert embedded == (len(golden) + 4 if embeds else 0)


def test_a_large_warehouse_shows_and_scans_only_the_likeliest_tables(scene, monkeypatch):
    scanned, scan = set(), Reader.distinct_values
    monkeypatch.setattr(
        Reader, "distinct_values", lambda self, t, c: scanned.add(t) or scan(self, t, c)
    )
    look_up = ToolCall("look_up_tables", {"search": "archive_321"})
    descriptions = {"zq9.amt": "Refunded money"}
    shop = scene("Hi", "Hi", look_up, "Hi", tables=LARGE, scanned=["*"], descriptions=descriptions)
    shop.ask("Which carriers shipped the most?")
    shop.ask("Total refunds")
    shipping, refunds = map(prompt_of, shop.requests)
    assert all(text in shipping for text in ("TABLE shipments", "legal_name", "'Pigeon'"))
    assert "TABLE zq9" in refunds
    assert scanned == {"shipments", "parties", "zq9"}
    assert shop.requests[0]["messages"][0] == shop.requests[1]["messages"][0]
    shop.ask("Every measure in the archive")
    assert len(prompt_of(shop.requests[2])) < 40_000
    assert shop.last_told.startswith("TABLE archive_321 ")


def test_a_wide_table_keeps_the_columns_that_fit_the_question(scene):
    columns = ", ".join(f"sensor_reading_{n} REAL" for n in range(1998))
    shop = scene("Hi", tables=f'CREATE TABLE wide ({columns}, "Dew Point" REAL, "order" INT)')
    shop.ask("Highest dew point by order?")
    prompt = prompt_of(shop.requests[0])
    assert all(text in prompt for text in ('"Dew Point" REAL', '"order" INT', "more columns"))
    assert len(prompt) < 10_000


def test_a_long_history_keeps_its_latest_turns(scene):
    roles = ["user", "assistant"] * 200
    shop = scene("Hi")
    shop.ask(history=[Turn(role=r, content=f"turn{n} " * 100) for n, r in enumerate(roles)])
    prompt = prompt_of(shop.requests[0])
    assert ("turn399" in prompt, "turn0" in prompt, len(prompt) < 30_000) == (True, False, True)
    assert shop.requests[0]["messages"][1]["role"] == "user"
