"""Rules that show each end user only their own rows, applied by rewriting the query."""

from assay.sql.row_security.native import NativeMapping
from assay.sql.row_security.rules import Identity, Rule

__all__ = ["Identity", "NativeMapping", "Rule"]
