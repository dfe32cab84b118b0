"""Mistakes that people make in references, each confirmed on the data and given a mend."""

from assay.sql.reference_flaws.flaw import Flaw, ReferenceFlaw
from assay.sql.reference_flaws.reference_query import MayQuote
from assay.sql.reference_flaws.search import doubted, find_flaws, flaws_of, never_quote

__all__ = ["Flaw", "MayQuote", "ReferenceFlaw", "doubted", "find_flaws", "flaws_of", "never_quote"]
