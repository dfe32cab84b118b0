"""What makes a reference a poor test, and what a suite's references leave untested."""

from assay.sql.weaknesses.checks import examine
from assay.sql.weaknesses.coverage import Gap, coverage_gaps, reads
from assay.sql.weaknesses.report import Kind, Report, Weakness

__all__ = ["Gap", "Kind", "Report", "Weakness", "coverage_gaps", "examine", "reads"]
