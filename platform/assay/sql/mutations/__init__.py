"""Other versions of a query: wrong ones that an agent might write, and right ones."""

from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.mutating import Mutant, mutants
from assay.sql.mutations.rewriting import rewrites

__all__ = ["Clause", "Mutant", "mutants", "rewrites"]
