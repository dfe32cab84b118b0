from tests.sql.mutations.store import store

__all__ = ["store"]
