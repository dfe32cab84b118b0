from tests.screens.runs.conftest import ed, vera

__all__ = ["ed", "vera"]
