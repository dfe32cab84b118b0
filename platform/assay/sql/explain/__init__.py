"""Why an answer fails: the fewest clauses that, taken from the reference, make it match."""

from assay.sql.explain.explainer import explain
from assay.sql.explain.explanation import Change, Explanation, Outcome, SharedCause, shared_causes

__all__ = ["Change", "Explanation", "Outcome", "SharedCause", "explain", "shared_causes"]
