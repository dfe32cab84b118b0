import traceback
from pathlib import Path
from urllib.parse import quote

import pytest

from assay.core.errors import AssayError
from assay.sql.engines.urls import anchored, file_path, redact, relative_to
from assay.sql.warehouse import Warehouse


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:hunter2@db:5432/shop", "postgresql://ann:***@db:5432/shop"),
        ("postgresql://ann:hun@t/er?2@db/shop", "postgresql://ann:***@db/shop"),
        (
            "postgresql://db/shop?password=hunter2&port=1",
            "postgresql://db/shop?password=***&port=1",
        ),
        (
            "postgresql://db?%70assword=a&sslpassword=b",
            "postgresql://db?%70assword=***&sslpassword=***",
        ),
        ("host=db password = 'hun ter' user=ann", "host=db password = *** user=ann"),
        ("postgresql://ann@db:5432/shop", "postgresql://ann@db:5432/shop"),
        ("sqlite:////data/a:b@c.sqlite", "sqlite:////data/a:b@c.sqlite"),
    ],
)
def test_redact(url, shown):
    assert redact(url) == shown


@pytest.mark.parametrize(
    "shape",
    [
        "ann:hunter2@{}/shop",
        "ann:hunter2%zz@{}/shop",
        "ann:x@hunter2@{}/shop",
        "{}?password=hunter2",
    ],
)
def test_no_error_shows_the_password(shape, tmp_path):
    url = "postgresql://" + shape.format(quote(str(tmp_path), safe=""))  # An empty socket folder.
    with pytest.raises(AssayError) as failure, Warehouse(url) as warehouse:
        warehouse.reader().query("SELECT 1")
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_file_urls_move_with_their_folder():
    folder = Path("/srv/team")
    assert file_path("sqlite:///data/shop.db") == Path("data/shop.db")
    assert anchored("duckdb:///data/shop.db", folder) == "duckdb:////srv/team/data/shop.db"
    assert relative_to("duckdb:////srv/team/data/shop.db", folder) == "duckdb:///data/shop.db"
    for url in ("sqlite:////elsewhere/shop.db", "postgresql:///shop"):
        assert anchored(url, folder) == relative_to(url, folder) == url
