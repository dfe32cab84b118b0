import os
import shutil
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from _pytest import runner
from django.core.management import call_command
from django.db import connection
from hypothesis import HealthCheck, settings

from assay.ops.gc_tuning import importing
from tests.support.commands import Install
from tests.support.fuzzing import FULL, LENGTH
from tests.support.services import postgres_database
from tests.support.shop import write_workspace_file
from tests.support.speedups import on_a_large_stack, speed_up_the_orm
from tests.support.steps import WATCHERS, copying_steps, end_series, step

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
if connection.vendor == "sqlite" and not os.environ.get("CI"):
    speed_up_the_orm()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with importing():
        return (yield)


def pytest_ignore_collect(collection_path, config):
    """Files that hold only slow tests import a browser's driver and other large libraries."""
    if config.option.markexpr != "not slow":
        return None
    is_module = collection_path.match("test_*.py")
    is_slow = is_module and b"\npytestmark = pytest.mark.slow\n" in collection_path.read_bytes()
    return is_slow or collection_path.match("tests/browser") or None


def pytest_runtest_protocol(item, nextitem):
    return on_a_large_stack(runner.pytest_runtest_protocol, item, nextitem)


def pytest_itemcollected(item):
    if {"install", "browser", "live_server"} & set(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Records the migrations that tests/settings.py skips, or a command would apply them."""
    with django_db_blocker.unblock():
        call_command("migrate", fake=True, verbosity=0)


@pytest.fixture
def tmp_path(tmp_path_factory, request):
    """The same path in each test that uses the database, whose rows are copied and name it."""
    if "db" not in request.fixturenames:
        return Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))
    folder = tmp_path_factory.getbasetemp() / "files"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


@pytest.fixture
def db(db, tmp_path, monkeypatch, request):
    is_watched = WATCHERS.intersection(request.fixturenames)
    can_copy = connection.vendor == "sqlite" and connection.in_atomic_block and not is_watched
    with copying_steps(tmp_path, monkeypatch) if can_copy else nullcontext():
        yield


@pytest.fixture
def django_capture_on_commit_callbacks(django_capture_on_commit_callbacks):
    def capture(**options):
        end_series()  # A copy of a step has no callbacks.
        return django_capture_on_commit_callbacks(**options)

    return capture


@pytest.fixture
def short_probes():
    """A search that finds nothing tries fewer databases, except at the FULL length."""
    from assay.sql.probe import search

    names = ("EFFORT_WITH_HABITS", "EFFORT_WITHOUT")
    efforts = {name: getattr(search, name) * min(LENGTH, FULL) // FULL for name in names}
    with patch.multiple(search, **efforts):
        yield


@pytest.fixture
def push_shop(db, tmp_path, short_probes):
    """Pushes the shop's workspace file with these keys changed, and returns the workspace."""
    from workspaces.accounts.access import LOCAL
    from workspaces.file.loader import load_workspace_file
    from workspaces.file.push import push

    @step
    def push_shop(*, by=LOCAL, force=False, **keys):
        file = load_workspace_file(write_workspace_file(tmp_path, **keys), os.environ)
        return push(file, force=force, by=by).workspace

    return push_shop


@pytest.fixture
def shop(push_shop):
    return push_shop()


@pytest.fixture
def cast(shop, django_user_model):
    """Olga administers the shop, Ed edits it, Vera views it, and Sam runs another organization."""
    from workspaces.accounts.access import LOCAL
    from workspaces.accounts.members import add_staff, ensure_organization, set_role
    from workspaces.models import Role

    @step
    def add_cast():
        for name, role in {"olga": Role.ADMIN, "ed": Role.EDITOR, "vera": Role.VIEWER}.items():
            add_staff(shop.organization, name, admin=False, by=LOCAL)
            set_role(shop, name, role, by=LOCAL)
        add_staff(ensure_organization("elsewhere", by=LOCAL), "sam", admin=True, by=LOCAL)

    add_cast()
    return SimpleNamespace(**{user.username: user for user in django_user_model.objects.all()})


@pytest.fixture
def no_job_heartbeat():
    """It has a connection of its own, which cannot see a test's transaction."""
    with patch("workspaces.jobs.runner.HEARTBEAT_SECONDS", 600):
        yield


@pytest.fixture(scope="session")
def migrated_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("migrated") / "home"
    assert Install(home).run("organization", "default").status == 0
    return home


@pytest.fixture(scope="session")
def migrated_postgres(migrated_home):
    with postgres_database() as url:
        assert Install(migrated_home, DATABASE_URL=url).run("organization", "default").status == 0
        yield url


@pytest.fixture
def install(tmp_path, migrated_home):
    """Assay on SQLite, for tests that need real processes."""
    shutil.copytree(migrated_home, tmp_path / "home")
    with closing(Install(tmp_path / "home")) as install:
        yield install


@pytest.fixture(params=["sqlite", "postgresql"])
def any_install(request, install):
    """The same, once on each of the databases that Assay itself can live in."""
    if request.param == "sqlite":
        yield install
        return
    migrated = request.getfixturevalue("migrated_postgres")
    with postgres_database(like=migrated) as url, closing(install):
        install.variables["DATABASE_URL"] = url
        yield install
