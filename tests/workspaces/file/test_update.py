"""A pull onto files that exist."""

import io

import openpyxl
import pytest
import yaml

from assay.core.errors import InvalidInput
from tests.support.commands import assay
from tests.support.shop import ORDERS, REVENUE
from tests.support.shop import write_workspace_file as write
from tests.workspaces.file.test_merge import EXTRA, edit, edit_case, edit_settings, pushed
from tests.workspaces.file.test_push_and_pull import EVERYTHING
from workspaces.cases.files import read_cases
from workspaces.file.update import updated_files

pytestmark = pytest.mark.django_db

BY_HAND = """\
# Our shop.
workspace: shop
concurrency: 3  # The default, written out.
warehouse: sqlite:///shop.sqlite
agent:
  kind: http
  url: ${AGENT_URL}/ask
  headers: {Authorization: "Bearer ${AGENT_KEY}"}
users: {nora: {}}
test_as: nora

skills:
  # From finance.
  revenue: "Paid orders."
cases:
  # Counts
  - Question: How many orders?
    reference_sql: |
      SELECT COUNT(*)
      FROM orders
    golden: no

  - {key: best, question: "Best?", kind: clarify}
"""


def pull(file):
    ran = assay("pull", "shop", file)
    assert ran.status == 0, ran.err
    return file.read_text().partition("seen:")[0]


def test_a_pull_changes_only_what_changed(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("AGENT_KEY", "secret")
    (file := write(tmp_path)).write_text(BY_HAND)
    pushed(file)
    assert pull(file) == BY_HAND
    with monkeypatch.context() as elsewhere:
        elsewhere.delenv("AGENT_URL")
        elsewhere.delenv("AGENT_KEY")
        assert pull(file) == BY_HAND
    assert not list(tmp_path.glob("*.bak"))

    key = yaml.safe_load(pull(tmp_path / "new.yaml"))["cases"][0]["key"]
    edit_case({"key": key, "question": "How many orders?", "sql": "SELECT 5"})
    edit({"skill:revenue": "Net.", "case:best": None})
    edit_settings(concurrency=4)
    assert pull(file) == (
        BY_HAND.replace("concurrency: 3", "concurrency: 4")
        .replace("Paid orders.", "Net.")
        .replace("COUNT(*)\n      FROM orders", "5")
        .replace('  - {key: best, question: "Best?", kind: clarify}\n', "")
    )
    assert pushed(file) == ({}, {})


@pytest.mark.parametrize("name", ["shop.yaml", "shop.json"])
def test_every_key_is_left_alone_or_brought_in(name, tmp_path):
    whole = write(tmp_path, "whole.yaml", **EVERYTHING)
    pushed(whole)
    assert whole.read_text() == pull(whole)
    (file := tmp_path / name).write_text('{"workspace": "shop", "prompt": "Old."}')
    pull(file)
    assert pushed(file, "--force") == ({}, {})


ROWS = [["Our cases"], ["Key", "Question", "Gold SQL", "owner"]]
ROWS += [[each["key"], each["question"], each["sql"], "Kim"] for each in (ORDERS, REVENUE)]


def case_file(ending):
    if ending == "xlsx":
        book, output = openpyxl.Workbook(), io.BytesIO()
        for row in ROWS:
            book.active.append(row)
        book.save(output)
        return output.getvalue()
    entries = [str(dict(zip(ROWS[1], row, strict=True))) for row in ROWS[2:]]
    entries = [
        yaml.dump(
            yaml.safe_load(each), default_style='"', default_flow_style=True, width=999
        ).strip()
        for each in entries
    ]
    return {
        "csv": "".join(";".join(row) + "\r\n" for row in ROWS),
        "yaml": "# Our cases\n" + "".join(f"- {each}\n" for each in entries),
        "json": '{"cases": [\n  ' + ",\n  ".join(entries) + "\n]}",
        "jsonl": "\n".join(entries),
    }[ending].encode()


@pytest.mark.parametrize("ending", ["yaml", "json", "jsonl", "csv", "xlsx"])
def test_cases_stay_in_the_file_that_holds_them(ending, tmp_path):
    (cases := tmp_path / f"cases.{ending}").write_bytes(before := case_file(ending))
    text = (file := write(tmp_path, cases=cases.name)).read_text()
    pushed(file)
    assert (pull(file), cases.read_bytes()) == (text, before)
    edit_case(ORDERS, question='=Count; "all"', tags=["a", "b"])
    edit({"case:revenue": None})
    edit_case(EXTRA)
    assert pull(file) == text
    read = read_cases(cases.name, cases.read_bytes())
    assert [row.case.as_json() for row in read.rows] == [
        {**ORDERS, "question": '=Count; "all"', "tags": ["a", "b"]},
        EXTRA,
    ]
    assert read.ignored_columns == ["owner"]
    if ending == "csv":
        assert cases.read_bytes().startswith(b"Our cases\r\nKey;Question;Gold SQL;owner;tags\r\n")
    cases.write_bytes(before)  # The pull has shown the edits, so the file may now undo them.
    assert pushed(file)[1] == {}


@pytest.mark.parametrize("cases", [[ORDERS, REVENUE], "cases.csv"], ids=["inline", "apart"])
def test_a_pull_says_that_the_file_keeps_its_own_order(cases, tmp_path):
    (tmp_path / "cases.csv").write_bytes(case_file("csv"))
    pushed(file := write(tmp_path, cases=cases, skills={"a": "One.", "b": "Two."}))
    edit_case(EXTRA)
    assert assay("pull", "shop", file, "--json").json["warnings"] == []
    skills = {"b": "Two.", "a": "One."}
    pushed(write(tmp_path, "other.yaml", cases=[REVENUE, ORDERS, EXTRA], skills=skills))
    warnings = assay("pull", "shop", file, "--json").json["warnings"]
    assert [each.partition(" in another order")[0] for each in warnings] == [
        "The workspace has its cases",
        "The workspace has its skills",
    ]


def test_a_pull_says_so_too_when_a_skill_that_it_adds_lands_out_of_order(tmp_path):
    pushed(file := write(tmp_path, skills={"b": "Two."}))
    pushed(write(tmp_path, "other.yaml", skills={"a": "One.", "b": "Two."}))
    [warning] = assay("pull", "shop", file, "--json").json["warnings"]
    assert warning.startswith("The workspace has its skills in another order.")


def test_another_tools_file_is_left_alone_and_undoes_no_edit(tmp_path):
    (cases := tmp_path / "t.yml").write_text(text := "name: one\nprompt: One?\nsql: SELECT 1\n")
    pushed(file := write(tmp_path, cases="t.yml"))
    edit_case(EXTRA, question="Another?")
    assert "cannot edit" in assay("pull", "shop", file).err
    assert (cases.read_text(), pushed(file)) == (text, ({}, {"case:extra": "added"}))


def update(folder, text, **keys):
    (file := folder / "shop.yaml").write_text(f"workspace: shop\n{text}")
    pulled = {"workspace": "shop", "agent": {"kind": "builtin"}, "evaluator": {"kind": "model"}}
    return updated_files(file, pulled | keys, {}).files[file].decode().partition("\n")[2]


def test_a_secret_does_not_follow_an_address_that_was_changed_elsewhere(tmp_path):
    text = """\
warehouse: postgresql://me:${PASSWORD}@old/shop
agent: {kind: http, url: "https://old.example", headers: {Key: secret}}
providers: {default: {api_key: secret}}
webhook: {url: "${HOOK}", secret: "${HOOK_KEY}"}
"""

    def at(host, provider):
        return update(
            tmp_path,
            text,
            warehouse=f"postgresql://me:***@{host}/shop",
            agent={"kind": "http", "url": f"https://{host}.example"},
            providers={"default": provider},
        )

    assert at("old", {}) == text
    assert (
        at("new", {"base_url": "https://new.example"})
        == """\
warehouse: postgresql://me:***@new/shop
agent: {kind: http, url: "https://new.example"}
providers: {default: {base_url: "https://new.example"}}
webhook: {url: "${HOOK}", secret: "${HOOK_KEY}"}
"""
    )


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ('kind: genie, space: "${SPACE}"', {"kind": "genie", "space": "S1"}),
        (
            'kind: http, poll: {url: "${JOBS}/1", until: ok}',
            {"kind": "http", "poll": {"url": "https://jobs.example/1", "until": "ok"}},
        ),
    ],
)
def test_an_agents_variables_stay_and_its_oauth_client_follows_no_address(
    written, stored, tmp_path
):
    text = f'agent: {{{written}, url: "https://old.example", oauth: {{client_secret: s3cr3t}}}}\n'
    assert update(tmp_path, text, agent=stored | {"url": "https://old.example"}) == text
    moved = update(tmp_path, text, agent=stored | {"url": "https://new.example"})
    assert moved == f'agent: {{{written}, url: "https://new.example"}}\n'


def test_a_list_takes_the_order_that_it_has_now(tmp_path):
    evaluator = {"kind": "model", "range": [0, 5]}
    text = update(tmp_path, "evaluator: {kind: model, range: [1, 5]}\n", evaluator=evaluator)
    assert text == "evaluator: {kind: model, range: [0, 5]}\n"


@pytest.mark.parametrize("text", ["promt: Hi", "a: [", "cases: [{question: Q}]", "cases: no.csv"])
def test_a_file_with_a_mistake_is_not_overwritten(text, tmp_path):
    with pytest.raises(InvalidInput, match="Nothing was written"):
        update(tmp_path, text)
