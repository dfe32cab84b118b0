import pytest

from assay.sql.probe import Prober


@pytest.fixture
def searches(monkeypatch):
    """The answer of each probe that is really made."""
    answers, probe = [], Prober.probe

    def counted(self, reference, answer, **terms):
        answers.append(answer)
        return probe(self, reference, answer, **terms)

    monkeypatch.setattr(Prober, "probe", counted)
    return answers
