"""A push against edits made elsewhere."""

import random
from importlib import import_module

import pytest
import yaml
from django.apps import apps

from assay.core.cases import Case
from tests.support.commands import assay
from tests.support.fuzzing import LENGTH
from tests.support.shop import ORDERS, REVENUE, recorded
from tests.support.shop import write_workspace_file as write
from workspaces.accounts.access import LOCAL
from workspaces.drafts.context import case_items
from workspaces.drafts.services import EditConflict, edit_draft, read_draft
from workspaces.file import push as pushing
from workspaces.file.loader import loaded_from_json
from workspaces.file.plan import State
from workspaces.file.pull import pull
from workspaces.models import Workspace
from workspaces.runtime.connections import Provider, WarehouseLink
from workspaces.settings.store import change_settings, read_settings
from workspaces.settings.values import EnvironmentSettings

pytestmark = pytest.mark.django_db

EXTRA = {"key": "extra", "question": "One?", "sql": "SELECT 1"}


def shop_now():
    return Workspace.objects.get(name="shop")


def edit(items):
    edit_draft(shop_now(), items, seen=read_draft(shop_now()).digests, by=LOCAL)


def edit_case(case, **changes):
    edit(case_items([Case(**case | changes, order=False)]))


def edit_settings(**changes):
    change_settings(shop_now(), lambda now: now.replace(**changes), by=LOCAL)


def edit_connections(**changes):
    edit_settings(connections=read_settings(shop_now()).connections.replace(**changes))


def pushed(file, *flags):
    """What was changed, and what was kept."""
    ran = assay("push", file, "--json", *flags)
    assert ran.status == 0, ran.err
    return tuple({c["name"]: c["change"] for c in ran.json[key]} for key in ("changes", "kept"))


def conflict(file):
    before = State.of(shop_now())
    ran = assay("push", file, "--json")
    assert (ran.status, ran.json["error"]["code"]) == (1, "edit_conflict")
    assert State.of(shop_now()) == before
    return ran.err


def pulled(folder, **changes):
    file = folder / "pulled.yaml"
    assert assay("pull", "shop", file).status == 0
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | changes))
    return file


def test_an_edit_survives_pulls_and_pushes_until_a_pushed_file_holds_it(shop, tmp_path):
    edit_case(EXTRA)
    pulled(tmp_path)
    for _ in range(2):
        assert pushed(write(tmp_path)) == ({}, {"case:extra": "added"})
    assert pushed(write(tmp_path, cases=[ORDERS, REVENUE, EXTRA])) == ({}, {})
    assert pushed(write(tmp_path)) == ({"case:extra": "removed"}, {})


def test_a_new_order_is_a_change_and_a_new_neighbour_is_not(tmp_path):
    skills = {"a": "First.", "b": "Second."}
    pushed(write(tmp_path, cases=[ORDERS, REVENUE], skills=skills))
    file = write(tmp_path, cases=[EXTRA, ORDERS, REVENUE], skills=skills)
    assert pushed(file) == ({"case:extra": "added"}, {})
    file = write(tmp_path, cases=[REVENUE, ORDERS, EXTRA], skills=dict(reversed(skills.items())))
    changes = {"order of cases": "changed", "order of skills": "changed"}
    assert pushed(file, "--dry-run") == pushed(file) == (changes, {})
    draft = read_draft(shop_now())
    assert [*draft.cases, *draft.skills] == ["revenue", "orders", "extra", "b", "a"]
    assert shop_now().audit_log.first().summary == "Draft: made 2 changes"
    assert pushed(file) == ({}, {})


def test_a_kept_case_keeps_its_place(tmp_path):
    agent = recorded(ORDERS, EXTRA, REVENUE)
    pushed(write(tmp_path, cases=[ORDERS, EXTRA, REVENUE], agent=agent))
    assert assay("save", "shop").status == 0
    pushed(file := write(tmp_path, agent=agent))
    assert assay("restore", "shop", 1).status == 0
    assert pushed(file) == ({}, {"case:extra": "added"})
    assert list(read_draft(shop_now()).cases) == ["orders", "extra", "revenue"]


def test_only_an_item_changed_on_both_sides_is_refused(shop, tmp_path):
    edit_case(ORDERS, question="Count them.")
    edit_case(EXTRA)
    revenue = REVENUE | {"golden": True}
    kept = {"case:orders": "changed", "case:extra": "added"}
    assert pushed(write(tmp_path, cases=[ORDERS, revenue])) == ({"case:revenue": "changed"}, kept)
    file = write(tmp_path, cases=[revenue], prompt="New.")
    assert "last push: case:orders. " in conflict(file)
    assert "undoes 1 other edit" in conflict(file)
    assert assay("push", file, "--overwrite", "case:ordres").status == 2
    changes = {"case:orders": "removed", "prompt": "added"}
    assert pushed(file, "--overwrite", "case:orders") == (changes, {"case:extra": "added"})
    assert pushed(file, "--force") == ({"case:extra": "removed"}, {})


def test_a_dry_run_says_the_same_and_changes_nothing(tmp_path):
    assert "Would make the workspace" in assay("push", write(tmp_path), "--dry-run").out
    assert not Workspace.objects.exists()
    pushed(write(tmp_path))
    edit_case(EXTRA)
    before, file = State.of(shop_now()), write(tmp_path, prompt="New.", concurrency=9)
    foreseen = pushed(file, "--dry-run")
    assert State.of(shop_now()) == before
    assert pushed(file) == foreseen


def test_a_pulled_file_may_change_or_delete_the_edits_that_it_was_pulled_with(shop, tmp_path):
    edit({"prompt": "Theirs."})
    edit_case(EXTRA)
    file = pulled(tmp_path, prompt="Theirs, and mine.", cases=[ORDERS, REVENUE])
    assert "prompt" in conflict(write(tmp_path, prompt="Mine."))
    assert pushed(file) == ({"prompt": "changed", "case:extra": "removed"}, {})
    edit_case(EXTRA)
    assert pushed(file) == ({}, {"case:extra": "added"})


def test_edits_after_a_pull_survive_the_pulled_file(shop, tmp_path):
    edit({"prompt": "One.", "skill:a": "A."})
    file = pulled(tmp_path)
    edit({"prompt": "Two.", "skill:a": None})
    for _ in range(2):
        assert pushed(file) == ({}, {"prompt": "changed", "skill:a": "removed"})


def test_a_pull_vouches_for_no_other_workspace_and_no_case_file(push_shop, shop, tmp_path):
    push_shop(workspace="twin")
    edit({"prompt": "One."})
    assert pushed(pulled(tmp_path, workspace="twin")) == ({"prompt": "added"}, {})
    edit_case(EXTRA)
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump([ORDERS, REVENUE]))
    assert pushed(pulled(tmp_path, cases="cases.yaml")) == ({}, {"case:extra": "added"})


def test_a_case_with_no_key_is_known_after_it_was_reworded_or_deleted(shop, tmp_path):
    cases = [{"question": each["question"], "sql": each["sql"]} for each in (ORDERS, REVENUE)]
    edit_case(ORDERS, question="Count them.")
    edit({"case:revenue": None})
    kept = {"case:orders": "changed", "case:revenue": "removed"}
    assert pushed(write(tmp_path, cases=cases)) == ({}, kept)


def test_cases_take_the_order_of_the_file_and_kept_ones_follow(shop, tmp_path):
    edit_case(EXTRA)
    edit_case(REVENUE, golden=True)
    pushed(write(tmp_path, cases=[REVENUE, ORDERS]))
    assert list(read_draft(shop).cases) == ["revenue", "orders", "extra"]


def test_a_file_that_is_silent_on_a_setting_does_not_hold_its_edit(push_shop, tmp_path):
    push_shop(query_timeout=5, hidden_tables=[], users={"nora": {}})
    edit_connections(query_timeout=9)
    edit_settings(users={"nora": {}, "sol": {}}, test_as=["sol"])
    edit({"hidden:customers": True})
    assert pushed(write(tmp_path)) == ({}, {})
    file = write(tmp_path, query_timeout=5, hidden_tables=[], users={"nora": {"id": 1}})
    kept = {"query_timeout": "changed", "user:sol": "added", "hidden:customers": "added"}
    assert pushed(file) == ({"user:nora": "changed"}, kept)


def test_an_editor_can_push_past_a_setting_that_an_admin_changed(cast, push_shop):
    push_shop(concurrency=5)
    edit_settings(concurrency=9)
    shop = push_shop(concurrency=5, prompt="New.", by=cast.ed)
    assert (read_draft(shop).prompt, read_settings(shop).concurrency) == ("New.", 9)


def test_what_a_file_gives_in_part_leaves_edits_of_it_alone(push_shop, tmp_path):
    push_shop(evaluator={"kind": "model", "output": "score", "threshold": 3})
    keys = {
        "evaluator": {"threshold": 4},
        "today": "2025-01-01",
        "providers": {"default": {"base_url": "http://127.0.0.1:9/v1"}},
        "environments": {"staging": {"require_tests": False}, "test": {}},
    }
    push_shop(**keys)
    edit({"evaluator": {"kind": "execution"}, "clock": {"today": "2026-01-01", "time_zone": "UTC"}})
    edit_connections(providers={"default": Provider(base_url="http://127.0.0.1:8", api_key="k")})
    link = WarehouseLink(url=f"sqlite:///{tmp_path}/shop.sqlite")
    edit_settings(environments={"staging": EnvironmentSettings(warehouse=link)})
    for _ in range(2):
        changes, kept = pushed(write(tmp_path, **keys))
        assert (changes, len(kept), kept["environment:test"]) == ({}, 5, "removed")
    assert "clock" in conflict(write(tmp_path, **keys | {"today": "2027-01-01"}))


def test_edits_of_two_items_that_cannot_both_hold_are_a_conflict(push_shop, tmp_path):
    push_shop(tenants={"acme": {}}, users={})
    edit_settings(users={"nora": {"tenant": "acme"}})
    assert "the tenant 'acme' of 'nora'" in conflict(write(tmp_path, tenants={}, users={}))
    answers = (name for name in read_draft(shop_now()).items if name.startswith("answer:"))
    edit({"agent": {"kind": "builtin"}, **dict.fromkeys(answers)})
    assert pushed(write(tmp_path))[0] == {}
    assert "agent" in conflict(write(tmp_path, agent=recorded(ORDERS, REVENUE, EXTRA)))


def test_what_is_written_while_a_push_checks_its_cases_is_merged_too(shop, tmp_path, monkeypatch):
    def meanwhile(action):
        def check(plan):
            monkeypatch.undo()
            action()
            return []

        monkeypatch.setattr(pushing, "_check", check)

    meanwhile(lambda: (edit_case(EXTRA), edit_settings(concurrency=9)))
    assert pushed(write(tmp_path, prompt="A.")) == ({"prompt": "added"}, {"case:extra": "added"})
    assert shop_now().concurrency == 9
    meanwhile(lambda: edit({"prompt": "Theirs."}))
    assert assay("push", write(tmp_path, prompt="B.")).status == 1
    meanwhile(lambda: pushed(write(tmp_path, "other.yaml", workspace="new", prompt="First.")))
    assert pushed(write(tmp_path, workspace="new", prompt="Last.")) == ({"prompt": "changed"}, {})


def test_a_base_that_a_pull_of_release_0_1_may_have_written_loses_nothing(push_shop, tmp_path):
    push_shop(prompt="Old.", skills={"a": "A."}, concurrency=5)
    edit({"prompt": "Theirs.", "skill:a": None})
    edit_case(EXTRA)
    edit_settings(concurrency=9)
    pulled(tmp_path)
    Workspace.objects.update(synced=State.of(shop_now()).digests)
    migration = import_module("workspaces.migrations.0002_merge_base")
    migration.mark_what_a_pull_may_have_recorded(apps, None)
    old = write(tmp_path, prompt="Old.", skills={"a": "A."}, concurrency=5)
    assert "last push: concurrency, prompt, skill:a. " in conflict(old)
    file = write(tmp_path, prompt="Theirs.", skills={"b": "B."})
    for changes in ({"skill:b": "added"}, {}):
        assert pushed(file) == (changes, {"case:extra": "added"})
    assert pushed(write(tmp_path, skills={"b": "B."}))[0] == {"prompt": "removed"}


def test_a_pull_keeps_a_copy_of_a_file_that_it_changes(shop, tmp_path):
    for number in (1, 2):
        mine = write(tmp_path, prompt=f"Not pushed {number}.").read_text()
        assert f"shop.yaml.{number}.bak" in assay("pull", "shop", tmp_path / "shop.yaml").out
        assert (tmp_path / f"shop.yaml.{number}.bak").read_text() == mine
    assert assay("pull", "shop", tmp_path / "shop.yaml", "--json").json["copy"] is None
    assert assay("pull", "shop", tmp_path / "absent" / "shop.yaml").status == 2


NAMES = ["prompt", "skill:a", "skill:b", "case:a", "case:b", "user:a", "price:a"]


def keys_of(values):
    """A file's keys, from a small number for each item. 0 is none."""

    def each(kind):
        return {n[-1]: values[n] for n in NAMES if n.startswith(kind) and values[n]}

    return {
        "workspace": "shop",
        "prompt": str(values["prompt"] or ""),
        "skills": {key: str(n) for key, n in each("skill").items()},
        "cases": [
            {"key": k, "question": str(n), "kind": "clarify"} for k, n in each("case").items()
        ],
        "users": {key: {"n": n} for key, n in each("user").items()},
        "prices": {key: {"input": n, "output": n} for key, n in each("price").items()},
    }


def values_now():
    draft, settings = read_draft(shop_now()), read_settings(shop_now())
    return dict.fromkeys(NAMES, 0) | {
        "prompt": int(draft.prompt or 0),
        **{f"skill:{key}": int(text) for key, text in draft.skills.items()},
        **{f"case:{key}": int(case.question) for key, case in draft.cases.items()},
        **{f"user:{key}": user["n"] for key, user in settings.users.items()},
        **{f"price:{key}": price.input for key, price in settings.connections.prices.items()},
    }


def set_elsewhere(values):
    keys = keys_of(values)
    items = {"prompt": keys["prompt"] or None, **case_items(Case(**c) for c in keys["cases"])}
    items |= {f"skill:{key}": text for key, text in keys["skills"].items()}
    edit(dict.fromkeys(NAMES) | items)
    edit_settings(users=keys["users"])
    edit_connections(prices=keys["prices"])


def order_after_push(held, file, merged):
    """Of the two items of a kind. One that the file lacks keeps its place, or else comes last."""
    stated = [n for n in NAMES if file[n]]
    after = {}
    for kind, names in held.items():
        in_file = [n for n in stated if n.startswith(kind)]
        wanted = names if len(in_file) < len(names) == 2 else dict.fromkeys(in_file + names)
        after[kind] = [n for n in wanted if merged[n]]
    return after


def order_after_edit(held, here):
    """A new item comes last."""
    return {
        kind: [n for n in dict.fromkeys(names + NAMES) if n.startswith(kind) and here[n]]
        for kind, names in held.items()
    }


@pytest.mark.parametrize("seed", range(6 * LENGTH // 5))
def test_any_history_agrees_with_a_model_of_two_copies_and_their_common_ancestor(seed, tmp_path):
    chance, seen = random.Random(seed), {}
    file, here, ancestor = (dict.fromkeys(NAMES, 0) for _ in range(3))

    def push(**options):
        loaded = loaded_from_json(keys_of(file) | {"seen": seen}, "It")
        return pushing.push(loaded, **options, by=LOCAL)

    push()
    last, order = dict(file), {"case": [], "skill": []}
    for _ in range(80):
        step = chance.choice(["file", "file", "here", "here", "push", "push", "pull", "look"])
        if step in ("file", "here"):
            (file if step == "file" else here)[chance.choice(NAMES)] = chance.randrange(3)
            if step == "here":
                set_elsewhere(here)
                order = order_after_edit(order, here)
        elif step == "look":
            pull(shop_now(), folder=tmp_path, by=LOCAL)
        elif step == "pull":
            seen = pull(shop_now(), folder=tmp_path, by=LOCAL).get("seen", {})
            file, ancestor = dict(here), dict(here)
            assert set(seen) == {name for name in NAMES if here[name] != last[name]}
        else:
            force, dry_run = chance.random() < 0.15, chance.random() < 0.15
            clashes = sorted(n for n in NAMES if len({file[n], here[n], ancestor[n]}) == 3)
            if clashes and not force:
                with pytest.raises(EditConflict, match=f"last push: {', '.join(clashes)}\\. "):
                    push(dry_run=dry_run)
                continue
            merged = {n: file[n] if force or file[n] != ancestor[n] else here[n] for n in NAMES}
            done = push(force=force, dry_run=dry_run)
            after = order_after_push(order, file, merged)
            swapped = (k for k in order if len(order[k]) == 2 and after[k] == order[k][::-1])
            changed = {n for n in NAMES if merged[n] != here[n]}
            assert {c.name for c in done.changes} == changed | {f"order of {k}s" for k in swapped}
            assert {c.name for c in done.kept} == {n for n in NAMES if merged[n] != file[n]}
            if not dry_run:
                here, ancestor, last, order = merged, dict(file), dict(file), after
            assert values_now() == here
            held = read_draft(shop_now()).items
            assert {kind: [n for n in held if n.startswith(kind)] for kind in order} == order
