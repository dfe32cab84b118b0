import gzip
import json
import os

import pytest

from tests.evals.gate.steps import refusal
from tests.support.commands import assay
from workspaces.models import Organization

pytestmark = pytest.mark.django_db(transaction=True)


def test_it_replaces_only_a_backup_and_writes_through_a_link(tmp_path):
    key, pipe, link, kept = (tmp_path / name for name in ("secret_key", "pipe", "link", "kept.gz"))
    key.write_text("the only copy")
    os.mkfifo(pipe)
    assert refusal("backup", key) == refusal("backup", pipe) == (2, "invalid_input")
    assert key.read_text() == "the only copy"
    (other := tmp_path / "logs.gz").write_bytes(gzip.compress(b"Someone's logs."))
    assert refusal("backup", other) == (2, "invalid_input")
    link.symlink_to(kept)
    assert assay("backup", link).status == assay("backup", link).status == 0
    assert link.is_symlink()
    assert gzip.decompress(kept.read_bytes()).endswith(b'{"end": 0}\n')


def test_a_damaged_line_is_bad_input_and_nothing_is_loaded(tmp_path):
    path = tmp_path / "assay.gz"
    assay("backup", path)
    header = json.loads(gzip.decompress(path.read_bytes()).splitlines()[0])
    good = {"model": "workspaces.Organization", "columns": ["id", "name"], "rows": [[1, "acme"]]}
    for damaged in (good | {"columns": ["id", "nome"]}, good | {"model": "evals.Rum"}, good):
        lines = map(json.dumps, [header, good, damaged, {"end": 2}])
        path.write_bytes(gzip.compress("\n".join(lines).encode()))
        assert refusal("load", path) == (2, "invalid_input")
    assert not Organization.objects.exists()
