"""Input far past each limit is refused within a cap on memory and on processor time."""

import subprocess
import sys
import zipfile

import openpyxl
import pytest

from assay.files import limits
from tests.support.api import Api
from tests.support.model_server import ModelServer, Raw
from tests.support.services import ROOT
from tests.support.shop import make_shop

CAPPED = """
import resource, sys
from pathlib import Path
from assay.core.errors import AssayError
from assay.files.documents import read_file
from assay.llm.client import Endpoint, Model
from assay.sql.warehouse import Warehouse
from workspaces.cases.files import read_cases

resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
query = Warehouse("sqlite:///shop.sqlite").reader().query
ways = {
    ".sql": lambda path: query(path.read_text()),
    ".url": lambda path: Model(Endpoint(base_url=path.read_text()), "m").chat([]),
}
for path in map(Path, sys.argv[1:]):
    try:
        ways.get(path.suffix, lambda path: read_cases(path.name, read_file(path)))(path)
    except AssayError as error:
        print(path.name, error.message[:300].replace(chr(10), " "))
"""
ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15)
)
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
# Each input, and a part of the message that refuses it.
TEXTS = {
    "aliases.yaml": (ALIASES, "5,000,000"),
    "nested.yaml": ("[" * 100_000, "nesting"),
    "nested.json": ("[" * 1_000_000, "50"),
    "long.sql": ("SELECT " + "1, " * 1_000_000 + "1", "100,000 characters"),
    "nested.sql": ("SELECT " + "(" * 40_000 + "1" + ")" * 40_000, "32 levels"),
    "chained.sql": ("SELECT " + "NOT " * 20_000 + "1", "nested"),
    "cell.sql": ("SELECT replace(printf('%900000d', 1), ' ', printf('%9000d', 1))", "1,000,000"),
    "rows.sql": (f"{COUNT} SELECT i FROM n", "1,000,000"),
    "wide.sql": (f"{COUNT} SELECT printf('%800000d', i) FROM n", "500"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.slow
def test_each_is_refused_with_its_limit(tmp_path):
    make_shop(tmp_path / "shop.sqlite")
    for name, (text, _) in TEXTS.items():
        (tmp_path / name).write_text(text)
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(8 << 30)
    openpyxl.Workbook().save(tmp_path / "bomb.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "bomb.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings2.xml", "w") as part,
    ):
        part.writelines([b" " * (1 << 20)] * 260)
    expected = {name: limit for name, (_, limit) in TEXTS.items()}
    expected |= {"huge.csv": "64", "bomb.xlsx": "256", "reply.url": "8,000,000"}
    with ModelServer([Raw("x" * 20_000_000)]) as model:
        (tmp_path / "reply.url").write_text(model.url)
        ran = subprocess.run(
            [sys.executable, "-c", CAPPED, *expected],
            cwd=tmp_path,
            env={"PYTHONPATH": f"{ROOT}:{ROOT / 'platform'}"},
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    refusals = dict(line.split(" ", 1) for line in ran.stdout.splitlines())
    assert {
        name: refusals.get(name)
        for name in expected
        if expected[name] not in refusals.get(name, "")
    } == {}


def test_values_in_a_request_are_counted_before_it_is_parsed(push_shop, cast, monkeypatch):
    push_shop()
    monkeypatch.setattr(limits, "FILE_CELLS", 100)
    api = Api(cast.ed)
    assert api.refusal("POST", "query/", {"sql": [{}] * 51}) == (413, "too_large")
    assert api("POST", "query/", {"sql": f"SELECT '{',' * 200}'"})["rows"] == [["," * 200]]
