from assay.cases import Case, CaseKind

__all__ = ["Case", "CaseKind"]
