"""Searches for a small database on which two queries that agree today would disagree."""

from assay.sql.probe.constraint_parser import parse_constraint
from assay.sql.probe.constraints import Constraint
from assay.sql.probe.outcome import Probe, ProbeOutcome, Strength
from assay.sql.probe.prober import Prober

__all__ = ["Constraint", "Probe", "ProbeOutcome", "Prober", "Strength", "parse_constraint"]
