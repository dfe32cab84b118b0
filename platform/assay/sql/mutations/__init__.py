"""Other versions of a query: wrong ones that an agent might write, and right ones."""

from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.equivalents import rewrites
from assay.sql.mutations.mutant import Mutant, mutants

__all__ = ["Clause", "Mutant", "mutants", "rewrites"]
