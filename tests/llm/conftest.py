import pytest

from assay.http import limits


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(limits, "FIRST_BACKOFF_SECONDS", 0.002)
