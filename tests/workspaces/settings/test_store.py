import pytest

from assay.core.errors import InvalidInput
from workspaces.accounts.access import LOCAL
from workspaces.runtime.connections import Provider, WarehouseLink
from workspaces.settings.store import change_settings, read_settings
from workspaces.settings.values import Settings

STORED = WarehouseLink(url="postgresql://reader:hunter2@db.invalid:5432/shop")


def change(shop, by=LOCAL, **settings):
    return change_settings(shop, lambda now: now.replace(**settings), by=by)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://reader:***@other.invalid:5432/shop",
        "postgresql://reader:***@db.invalid:5433/shop",
        "postgresql://reader:***@db.invalid:5432/shop?host=other.invalid",
        "postgresql://reader:***@db.invalid:5432,other.invalid/shop",
        "postgresql://reader:***@db.invalid:5432/shop?sslmode=disable",
    ],
)
def test_a_password_stays_with_its_exact_address(url):
    assert WarehouseLink(url=STORED.address).keeping_password_of(STORED) == STORED
    with pytest.raises(InvalidInput, match="enter its password again"):
        WarehouseLink(url=url).keeping_password_of(STORED)


@pytest.mark.parametrize("address", [None, "http://model.invalid/v1", "https://model.invalid/v2"])
def test_a_key_stays_with_its_exact_address(address):
    stored = Provider(base_url="https://model.invalid/v1", api_key="hunter2")
    assert Provider(base_url=stored.base_url).keeping_key_of(stored) == stored
    with pytest.raises(InvalidInput, match="enter its key again"):
        Provider(base_url=address).keeping_key_of(stored)


def test_an_environments_password_is_not_lent_to_another_address_or_environment(push_shop):
    shop = push_shop(environments={"production": {"warehouse": STORED.url}})
    for name, url in [("production", STORED.address + "2"), ("staging", STORED.address)]:
        with pytest.raises(InvalidInput, match="password again"):
            push_shop(environments={"production": {}, name: {"warehouse": url}})
    assert "hunter2" not in repr([*shop.audit_log.values(), *shop.environments.values()])


def test_an_admin_names_a_file_only_in_the_allowed_folders(shop, cast, settings, tmp_path):
    settings.ASSAY_WAREHOUSE_DIRS = [tmp_path / "open"]

    def connect(path):
        environment = {"warehouse": {"url": f"sqlite:///{tmp_path}/{path}"}}
        return change(shop, by=cast.olga, environments={"staging": environment})

    with pytest.raises(InvalidInput, match="ASSAY_WAREHOUSE_DIRS"):
        connect("open/../closed.sqlite")
    assert connect("open/shop.sqlite")


UNWORKABLE = [
    ({"test_as": ["nobody"]}, "nobody"),
    ({"environments": {"production": {"test_as": ["nobody"]}}}, "nobody"),
    ({"users": {"nora": {"tenant": "nowhere"}}}, "nowhere"),
    ({"users": {"nora": {"region": None}}}, "region"),
    ({"users": {"nora": {"region": {"a": 1}}}}, "region"),
    ({"users": {"nora": {"id": 2**63}}}, "quote it"),
]


def test_settings_that_could_not_work_are_refused_by_name(shop):
    for settings, named in UNWORKABLE:
        with pytest.raises(InvalidInput, match=named):
            change(shop, **settings)


def test_settings_can_be_changed_after_they_were_compared():
    settings = Settings(users={"nora": {}})
    assert (list(settings.items), list(settings.end_users)) == (["user:nora"], ["nora"])
    assert list(settings.replace(users={}, ci=False).items) == ["ci"]


def test_a_change_starts_from_the_settings_as_they_are_now(shop):
    stale = type(shop).objects.get(pk=shop.pk)
    change(shop, ci=False, users={"nora": {"vip": 1}})
    change(stale, users={"nora": {"vip": True}})
    now = read_settings(stale)
    assert now.ci is False
    assert now.users["nora"]["vip"] is True
