"""One edit that brings the answer nearer to the reference."""

from dataclasses import dataclass

from sqlglot import exp

from assay.sql.explain.explanation import Change
from assay.sql.mutations.trees import Draft, Edit

ADDED, REMOVED, REPLACED = "with it", "without it", "with that changed"
# A repair is as large as its moves' sizes together. One clause has size 1.
BROAD = 1.5  # Several clauses on one subject, or one that the reference does not spell out.
UNLIKELY = 2.5  # A whole subquery, or a clause that the answer seems to have elsewhere.


@dataclass(frozen=True)
class FanOut:
    """What a move means if `evidence`, a query, finds a row that a join repeats."""

    evidence: str
    change: Change


@dataclass(eq=False)
class Move:
    change: Change
    edit: Edit
    size: float = 1
    needs: tuple["Move", ...] = ()  # The joins that bring in the columns it reads.
    fan_out: FanOut | None = None
    is_main: bool = True  # The main moves together turn the answer into the reference.


def put(draft: Draft, old: exp.Expr, new: exp.Expr) -> None:
    """Replaces a node, keeping the precedence of operators and the name of a selected column."""
    new, parent = new.copy(), draft[old].parent
    if isinstance(parent, exp.Select) and isinstance(old, exp.Column) and new.name != old.name:
        new = exp.Alias(this=new, alias=old.this.copy())
    draft[old].replace(bracketed(new, parent))


def bracketed(node: exp.Expr, parent: exp.Expr | None) -> exp.Expr:
    if isinstance(parent, exp.Connector):
        binds_loosely = isinstance(node, exp.Or)
    else:
        is_operand = isinstance(parent, exp.Binary | exp.Not | exp.Neg | exp.In | exp.Between)
        binds_loosely = is_operand and isinstance(node, exp.Binary | exp.Not | exp.In | exp.Between)
    return exp.Paren(this=node) if binds_loosely else node


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
