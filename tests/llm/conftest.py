import pytest

from assay.llm import limits


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(limits, "FIRST_BACKOFF_SECONDS", 0.002)
