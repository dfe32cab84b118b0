from tests.evals.runs.views.conftest import ed, vera

__all__ = ["ed", "vera"]
