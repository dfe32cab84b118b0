"""Explains why an answer's result is not the reference's."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from sqlglot import exp

from assay.core import limits
from assay.core.verdicts import Reason
from assay.sql.compare import Comparison, Reference
from assay.sql.errors import QueryError, QueryRefused
from assay.sql.explain.alignment import Alignment
from assay.sql.explain.explanation import Change, Explanation, Outcome
from assay.sql.explain.fan_out import count_once_moves
from assay.sql.explain.filters import filter_moves
from assay.sql.explain.joins import join_moves
from assay.sql.explain.move import Move
from assay.sql.explain.outputs import output_moves
from assay.sql.explain.rows import row_moves
from assay.sql.explain.search import Search
from assay.sql.explain.sets import set_moves
from assay.sql.explain.signatures import SignedQuery
from assay.sql.explain.translation import Translator
from assay.sql.explain.units import unit_moves
from assay.sql.guard.statement import refusing_surprises
from assay.sql.mutations import Clause, clauses
from assay.sql.mutations.mutant import LONGEST_SQL
from assay.sql.mutations.runner import Interrupted, VariantRunner, never, variant_runner
from assay.sql.warehouse import Reader

MOST_CONDITIONS = 60  # In one SELECT. Each is weighed against each of the other query's.
MOST_READINGS = 3
_NO_VERDICT = {Reason.REFERENCE_ERROR, Reason.EMPTY_REFERENCE}
_NOT_FOUND = "No small set of the reference's clauses was found that makes the answer match."


def explain(
    reader: Reader,
    reference: Reference,
    answer_sql: str,
    *,
    seconds: float = limits.EXPLANATION_SECONDS,
    is_cancelled: Callable[[], bool] = never,
) -> Explanation:
    """Raises only WarehouseUnavailable. `is_cancelled` is asked before each query."""
    if max(len(answer_sql), len(reference.sql)) > LONGEST_SQL:
        sentence = f"Queries of more than {LONGEST_SQL:,} characters are not taken apart."
        return Explanation(outcome=Outcome.CANNOT_TRY, sentence=sentence)
    try:
        with variant_runner(reader, reference, seconds, is_cancelled) as runner:
            return _explain(reader, runner, reference, answer_sql)
    except QueryRefused:
        sentence = "The queries could not be taken apart into clauses."
        return Explanation(outcome=Outcome.CANNOT_TRY, sentence=sentence)
    except Interrupted as interruption:
        if interruption.was_cancelled:
            return Explanation(outcome=Outcome.CANCELLED, sentence="The search was stopped.")
        sentence = f"No explanation was found within {seconds:g} s."
        return Explanation(outcome=Outcome.OUT_OF_TIME, sentence=sentence)


def _explain(
    reader: Reader, runner: VariantRunner, reference: Reference, answer_sql: str
) -> Explanation:
    with suppress(QueryError):
        runner.baseline(reference.sql)
        runner.baseline(answer_sql)
    comparison = runner.judge(answer_sql)
    if comparison.match:
        return Explanation(outcome=Outcome.MATCHES, sentence="The results match.")
    if comparison.reason in _NO_VERDICT or comparison.expected is None:
        return Explanation(outcome=Outcome.CANNOT_TRY, sentence=comparison.finding)
    with refusing_surprises():
        unchanged = _read(answer_sql, reader).edited()
    if runner.judge(unchanged).match:  # Then any move at all would seem to be the cure.
        raise QueryRefused("The query means something else once it is written out again.")
    readings = []
    for sql in (reference.sql, *reference.alternatives):
        with suppress(QueryRefused), refusing_surprises():
            answer = _read(answer_sql, reader)
            alignment = Alignment(answer, _read(sql, reader))
            readings.append((answer, _moves(runner, alignment, comparison)))
        runner.check()  # An interruption within the block would have passed for a surprise.
    if not readings:
        raise QueryRefused("No reference could be set beside the answer.")
    readings.sort(key=lambda reading: len(reading[1]))
    for answer, moves in readings[:MOST_READINGS]:
        search = Search(runner, answer, moves)
        if repair := search.smallest():
            return Explanation.of([_change(runner, move) for move in repair], search.sql(repair))
    return Explanation(outcome=Outcome.NOT_FOUND, sentence=_NOT_FOUND)


def _read(sql: str, reader: Reader) -> SignedQuery:
    query = SignedQuery(sql, reader.catalog)
    if any(len(clauses.conditions(select)) > MOST_CONDITIONS for select in query.selects):
        raise QueryRefused("The query has too many conditions.")
    return query


def _moves(runner: VariantRunner, alignment: Alignment, comparison: Comparison) -> list[Move]:
    """In the order in which they are tried and made. A unit says most, so it comes first."""
    answer, moves = alignment.answer, []
    for move in _clause_moves(alignment):
        runner.check()
        moves.append(move)
    if comparison.expected and comparison.actual:
        moves += unit_moves(answer, alignment.reference, comparison.expected, comparison.actual)
    moves += (move for select in answer.selects for move in count_once_moves(answer, select))
    return sorted(moves, key=lambda move: move.change.clause is not Clause.UNIT or bool(move.needs))


def _clause_moves(alignment: Alignment) -> Iterator[Move]:
    for blocks in alignment.pairs:
        into = Translator(alignment, blocks)
        finders = [join_moves, filter_moves, output_moves, row_moves]
        # A subquery in a condition may share its filters with a join, but not what it returns.
        is_tested = any(
            s.find_ancestor(exp.Where, exp.Having) for s in (blocks.ours, blocks.theirs)
        )
        for find in finders[:2] if is_tested and not blocks.is_main else finders:
            for move in find(into):
                move.is_main = move.is_main and blocks.is_main
                yield move
    yield from set_moves(alignment)


def _change(runner: VariantRunner, move: Move) -> Change:
    with suppress(QueryError, Interrupted):
        if move.fan_out and runner.run(move.fan_out.evidence).rows:
            return move.fan_out.change
    return move.change
