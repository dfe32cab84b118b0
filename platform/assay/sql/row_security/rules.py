"""A rule, and the end user for whom it is applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from assay.core.values import Value

# Starts every name that the rewrite makes up. No query may use it, so none can capture one.
RESERVED = "_row_rule_"

# For each rule without a table, by its filter: the labels of the tables that it has covered.
Coverage = Mapping[str, Sequence[str]]
# In place of the labels, for a rule of release 0.1, which kept no record. No table has this label.
UNRECORDED = ""


class Rule(Value):
    table: str = ""  # Empty: every table that has the columns that the filter names.
    filter: str


@dataclass(frozen=True)
class Identity:
    """The attributes that `{{user.NAME}}` and `{{tenant.NAME}}` read."""

    user: Mapping[str, Any] = field(default_factory=dict)
    tenant: Mapping[str, Any] = field(default_factory=dict)
