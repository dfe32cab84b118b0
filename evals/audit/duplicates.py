"""Finds cases that ask the same question."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress

from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from assay.agents.base import question_identity
from assay.core.cases import Case, CaseKind
from assay.core.verdicts import Outcome
from assay.sql.compare import compare_queries
from assay.sql.errors import QueryRefused
from assay.sql.guard.statement import refusing_surprises
from assay.sql.parsing import parse
from assay.sql.warehouse import Reader
from evals.audit.references import reference_of
from evals.audit.schemas import CaseFinding, FlawKind

OTHERS_NAMED = 5


def same_questions(cases: Iterable[Case]) -> list[list[Case]]:
    """Other instructions or earlier turns make it another question."""
    groups = defaultdict(list)
    for case in cases:
        groups[question_identity(case.question), case.instructions, case.history].append(case)
    return [group for group in groups.values() if len(group) > 1]


def compare_duplicates(group: Sequence[Case], reader: Reader | None) -> Iterator[CaseFinding]:
    """`reader` is None only where no case has a query."""
    by_reference = defaultdict(list)
    for case in group:
        by_reference[_expectation(case, reader)].append(case)
    for alike in by_reference.values():
        rivals = [each[0] for each in by_reference.values() if each is not alike][:OTHERS_NAMED]
        difference = _difference(alike[0], rivals[0], reader) if rivals else ""
        for case in alike:
            if rivals:
                yield _finding(case, FlawKind.CONFLICT, rivals, difference)
            if copies := [each for each in alike[: OTHERS_NAMED + 1] if each is not case]:
                words = "with the same reference."
                yield _finding(case, FlawKind.DUPLICATE, copies[:OTHERS_NAMED], words)


def _finding(case: Case, kind: FlawKind, others: Sequence[Case], words: str) -> CaseFinding:
    keys = [each.key for each in others]
    detail = f"The same question is asked by {', '.join(f'`{key}`' for key in keys)}, {words}"
    return CaseFinding(key=case.key, kind=kind, detail=detail, others=keys)


def _expectation(case: Case, reader: Reader | None) -> Hashable:
    if case.sql and reader:
        return frozenset(_spelling(sql, reader.dialect) for sql in case.references)
    return case.kind, case.text if case.kind is CaseKind.TEXT else ""


def _spelling(sql: str, dialect: str) -> str:
    with suppress(QueryRefused), refusing_surprises():
        tree = normalize_identifiers(parse(sql, dialect).copy(), dialect=dialect)
        return tree.sql(dialect, comments=False)
    return sql


def _difference(case: Case, rival: Case, reader: Reader | None) -> str:
    if case.kind is not rival.kind:
        return f"and `{rival.key}` is of the kind '{rival.kind}'. No answer can pass both."
    if not (case.sql and reader):
        return "with another reference."
    with reader.snapshot() as run:
        outcomes = {
            compare_queries(run, reader.dialect, reference_of(one), other.sql).reason.outcome
            for one, other in ((case, rival), (rival, case))
        }
    if Outcome.PASSED in outcomes:
        return (
            f"with another reference. On today's data one answer can pass this and `{rival.key}`."
        )
    if not all(outcome.is_decided for outcome in outcomes):
        return "with another reference."
    return f"with another reference. The result of `{rival.key}` differs from this one's."
