"""Checks the figures in a reply's text against a result."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

from assay.replies.derivations import (
    AVERAGE,
    CHANGE,
    DOWN,
    PART,
    RATIO_TERMS,
    TOTAL,
    Derivations,
    follows_from,
)
from assay.replies.facts import SYNONYMS, Facts
from assay.replies.figures import SECONDS, Bound, Figure, read_figures
from assay.replies.prose import WORD, Sentence, pattern, stems, terms, words_in
from assay.replies.statements import LABEL, Finding, Statement, rows_named

MOST_FIGURES = 400
MOST_WORK = 3_000_000  # Figures and labels in the text, times cells in the result.

_ROWS = words_in("row result record entry line item match group category")
_MONEY = words_in(
    "revenue sale amount price cost spend spent spending salary income profit value fee balance "
    "paid payment earning earned worth budget total dollar usd charge gross net margin money"
)
_SIZE = [{"byte": 1, "kb": k, "mb": k**2, "gb": k**3, "megabyte": k**2} for k in (1e3, 1024.0)]
_UNITS = [SECONDS, *_SIZE]
_OTHER_SCOPE = pattern(
    r"(?:up|down|increase|decrease|rise|drop) from|compared|versus|vs|against|previous\w*|prior"
    r"|earlier|last (?:year|month|quarter|week)|before|out of|of (?:which|whom|these|those|them)"
    r"|includ\w+|exclud\w+|across|among|rang\w+|between|another|other|remaining|rest|runner.up|next"
    r"|second|ahead of|followed by|behind|for (?:context|reference|comparison)|based on|alone"
    r"|covers?"
)
_A_WHOLE = re.compile(
    r"(?:[\d%]|\b(?:half|third|quarter))(?: \w+){0,2} of (?:(?:the|our|your|its|all|a|total|of) )*$"
)
_EXTREME = pattern("|".join([*SYNONYMS["min"], *SYNONYMS["max"], "top", "bottom"]))
_OF_THE_SHOWN = pattern(
    r"(?:of|among) (?:these|those|them|the (?:top|two|three|\w+ shown|combined))"
)
_SUBGROUP = pattern(
    r"top|bottom|others?|remaining|rest|(?:\w+) of (?:the|them|these|those|which|our|your)|each"
    r"|tie\w*|only|just|first|last|next|following|more|both|same|with|without|than|over|under|above"
    r"|below|consecutive|straight|exceed\w*|account\w*|shar\w+|together|combined|are (?:in|from)"
    r"|appears?"
)
_PRONOUN = pattern(r"he|she|his|her|its|it(?! is|'s| was)")
_RIVAL = pattern("than|above|below|from|usual|typical|vs|versus|against|behind|ahead of")
_EVERYTHING = pattern("overall|all|company|entire|whole")
_EVERY_ROW = pattern(r"every|each|no|none|(?<!in )(?<!across )(?<!of )all(?! told| together)")
_ASIDE = pattern(
    r"other|remaining|out of|compared|versus|vs|against|previous\w*|used to|formerly|earlier|(?:up"
    r"|down) from"
)
_UNCONFIRMED = "The result cannot confirm a figure in the text."
_WRONG = "A figure in the text is not the result's."


@dataclass
class Claim:
    """A figure in a sentence, and the rows that it is said of."""

    said: Statement
    figure: Figure
    subject: frozenset[int]
    is_tight: bool
    focus: frozenset[int]
    cells: set[tuple[int, int]] = field(default_factory=set)  # Those that it states.
    is_explained: bool = False

    @property
    def columns(self) -> set[int]:
        return {column for _, column in self.cells}

    @property
    def clause(self) -> str:
        return self.said.clause_of(self.figure)


class Claims:
    """A reply's sentences, read against one result."""

    def __init__(
        self,
        sentences: Sequence[Sentence],
        facts: Facts,
        *,
        question: str,
        sql: str = "",
        others: Sequence[Facts] = (),
        decimal_mark: str = ".",
    ) -> None:
        """`others` holds the results of the reply's other queries."""
        self.facts, self.question = facts, question
        self._asked = terms(question)
        self.column_terms = set().union(*map(facts.terms_of, range(len(facts.columns))))
        self.known = known = {*stems(question), *stems(sql), *terms(sql), *self.column_terms}
        self.statements = [Statement(each, facts, known, decimal_mark) for each in sentences]
        self._given = read_figures(question)
        self._literals = {float(n) for n in re.findall(r"(?<![\w.])\d{1,15}(?:\.\d+)?\b", sql)} - {
            0,
            1,
            2,
        }
        self._elsewhere = [v for each in others for c in each.numbers for v in each.values(c)[:200]]
        self._elsewhere += [each.total for each in others]
        self._derivations = Derivations(facts)
        self.figures = self._read()
        self.unchecked: list[tuple[int, int]] = []  # Figures, by sentence and position.
        items = len(self.figures) + sum(len(said.mentions) for said in self.statements)
        cells = len(facts.rows) * len(facts.columns)
        self.is_too_much = len(self.figures) > MOST_FIGURES or items * cells > MOST_WORK
        for claim in () if self.is_too_much else self.figures:
            self._explain(claim)
        self.stated = {cell for claim in self.figures for cell in claim.cells}
        self.named = {cell for s in self.statements for m in s.mentions for cell in m.cells}

    @property
    def has_figures(self) -> bool:
        return any(not claim.figure.is_year for claim in self.figures)

    @property
    def are_all_explained(self) -> bool:
        return all(claim.is_explained for claim in self.figures)

    @property
    def is_any_explained(self) -> bool:
        return any(claim.is_explained and not claim.figure.is_year for claim in self.figures)

    @property
    def are_paired(self) -> bool:
        """Whether each row's figures are said of that row by name."""
        paired = {cell for claim in self.figures if claim.subject for cell in claim.cells}
        return paired >= self.stated

    def findings(self, *, is_shown: bool = False) -> list[Finding]:
        """`is_shown` says that a table beside the text has already given the result."""
        found, self.unchecked = [], []
        for claim in self.figures:
            place = (self.statements.index(claim.said), claim.figure.start)
            if self.is_too_much:
                continue
            if fault := self._fault_in(claim, is_shown):
                found.append(fault)
            elif not (claim.is_explained or self._is_known_otherwise(claim)):
                self.unchecked.append(place)
        return found + self._swapped_columns()

    def _is_known_otherwise(self, claim: Claim) -> bool:
        """Whether the question, the query or another of the reply's queries gives the figure."""
        figure = claim.figure
        is_given = figure.value in self._literals or any(
            given.value == figure.value for given in self._given
        )
        return is_given or figure.may_be_a_year or self._is_elsewhere(figure)

    def _read(self) -> list[Claim]:
        claims = []
        # A column such as `worth_millions` is in that unit, and the text is not.
        unit = (
            1e6
            if self.facts.measures
            and all("million" in self.facts.terms_of(c) for c in self.facts.measures)
            else 1
        )
        focus = heading = before = frozenset[int]()
        for said in self.statements:
            named = rows_named(said.mentions)
            refers_back = pattern("it|its|they|their|that|this|these|those|together").search(
                said.words
            )
            focus = named | focus if refers_back and len(named) < 2 else named
            if not said.is_item or (said.mentions and not said.figures):
                is_heading = not said.figures and len(WORD.findall(said.words)) <= 2
                heading = named if is_heading else frozenset()
            is_continued = len(before) == 1 and not named and _PRONOUN.match(said.words)
            for figure in said.figures[: MOST_FIGURES + 1]:
                subject, is_tight = said.subject_of(figure)
                if said.is_item and heading:
                    subject = subject & heading or subject or heading
                elif is_continued and not said.names:
                    subject = before
                if unit > 1 and figure.value >= unit / 10 and not figure.is_year:
                    figure = replace(figure, value=figure.value / unit, step=figure.step / unit)
                claims.append(Claim(said, figure, subject, is_tight, focus))
            before = named
        return claims

    def _explain(self, claim: Claim) -> None:
        figure = claim.figure
        if self._repeats_the_question(figure):
            claim.is_explained = True
            return
        if figure.is_year:
            is_asked = self._asked & {*figure.nouns, "year"} or "when" in self.question.lower()
            claim.cells = self._cells(figure, claim.subject, claim.clause) if is_asked else set()
            claim.is_explained = True
            return
        if figure.is_negated:
            claim.is_explained = not self._cells(figure, claim.subject, "")
            return
        if figure.bound in (Bound.OVER, Bound.UNDER) and self._is_said_of_every_row(claim):
            claim.is_explained = self._is_threshold(claim)
            return
        if not (
            figure.is_count
            and set(figure.nouns[:1]) & _ROWS - self._asked
            and self._counts_rows(claim)
        ):
            claim.cells = self._cells(figure, claim.subject, claim.said.words)
        if not self._may_state(claim):
            claim.cells = set()
            if not pattern(r"averag\w+|mean").search(claim.clause):
                counts_rows = self._names_rows(figure) and self._counts_rows(claim)
                claim.is_explained = counts_rows or self._is_threshold(claim)
                if not figure.is_multiple:
                    return
        if not claim.cells and not claim.is_tight and claim.subject:
            is_borrowed = not claim.said.mentions_in(*claim.said.clause_at(figure.start))
            lead = claim.said.words[claim.said.clause_at(figure.start)[0] : figure.start]
            has_own_subject = (
                PART.search(claim.clause)
                or _OTHER_SCOPE.search(claim.clause)
                or re.search(r"\d \w", lead)
            )
            if is_borrowed and (has_own_subject or _RIVAL.search(lead)):
                claim.is_explained = bool(self._cells(figure, frozenset(), ""))
        claim.is_explained |= (
            bool(claim.cells)
            or self._counts_rows(claim)
            or self._is_threshold(claim)
            or self._derivations.support(
                figure, claim.said, claim.subject, claim.focus, self._columns_counted(figure)
            )
        )

    def _may_state(self, claim: Claim) -> bool:
        """Whether the wording lets a figure stand for the cells that it happens to equal."""
        figure, rest = claim.figure, claim.said.words[claim.figure.end :]
        if figure.is_multiple and re.match(r" (?:as|more|the|that|\w+er)\b", rest):
            return False
        if self.facts.total < 2 or not self.facts.measures:
            return True
        if figure.is_count and self._names_rows(figure) and not claim.subject:
            return self._is_counted(figure)
        if not (
            re.match(r"(?: \w+)? (?:each|apiece)", rest)
            or re.match(r"(?i)\W*(?:each|both)", claim.clause)
        ):
            return True
        is_of_rest = pattern("others?|rest|remaining").search(claim.clause)
        rows = self._rows_left(claim) if is_of_rest else claim.subject
        return rows <= {row for row, _ in self._cells(figure, rows, claim.said.words)}

    def _is_said_of_every_row(self, claim: Claim) -> bool:
        is_plain = self.facts.total > 1 and not (claim.subject or claim.figure.is_percent)
        return is_plain and bool(_EVERY_ROW.search(claim.clause))

    def _columns_counted(self, figure: Figure) -> list[int]:
        """The measures that the words after it name, or else all of them."""
        measures = self.facts.measures
        return [c for c in measures if self.facts.terms_of(c) & set(figure.nouns[:1])] or measures

    def _repeats_the_question(self, figure: Figure) -> bool:
        for given in self._given:
            if given.value == figure.value and given.is_percent == figure.is_percent:
                alike = set(given.nouns) & set(figure.nouns) or given.is_year
                if alike or given.bound is figure.bound is not Bound.EXACT:
                    return True
        return False

    def _cells(self, figure: Figure, rows: frozenset[int], words: str) -> set[tuple[int, int]]:
        if figure.is_multiple and not figure.written.endswith("times") and figure.is_spelled:
            return set()
        is_a_fall = bool(
            pattern(rf"{DOWN}|los[st]\w*|less|fewer|lower|deficit|negative|minus").search(words)
        )
        cells = set()
        for column, numbers in self.facts.numbers.items():
            factors = self._factors(figure, column)
            for row in rows or range(len(numbers)):
                if (value := numbers[row]) is None:
                    continue
                for factor in factors:
                    if figure.states(value * factor) or (
                        value < 0 and is_a_fall and figure.states(-value * factor)
                    ):
                        cells.add((row, column))
                if len(cells) > 200:
                    break
        return cells

    def _factors(self, figure: Figure, column: int) -> list[float]:
        """What a cell may be multiplied by, to be in the figure's unit."""
        name = self.facts.terms_of(column)
        if figure.is_percent:
            is_stated = (
                name & {"percent", "percentage", "pct"} or "100" in self.facts.columns[column]
            )
            if all(abs(value) <= 1 for value in self.facts.values(column)[:1000]) and not is_stated:
                return [100] if name & RATIO_TERMS or 100 not in self._literals else [1, 100]
            is_ratio = is_stated or (name | self._asked) & RATIO_TERMS or 100 in self._literals
            if is_stated or 100 in self._literals:
                return [1]
            return [1, 100] if is_ratio else []
        for units in _UNITS:
            if figure.nouns[:1] and (unit := units.get(figure.nouns[0])):
                own = [units[w] for w in name if w in units and w != "min"]
                own = own or [units[w] for w in self._asked if w in units]
                if own or units is not SECONDS:
                    sizes = [each[figure.nouns[0]] for each in _UNITS if figure.nouns[0] in each]
                    plain = [1.0] if unit in own or "/" in self.facts.columns[column] else []
                    return plain + [(own or [1])[0] / size for size in sizes]
                return [1, 1 / unit, 1e-3 / unit]
        return [1, 0.01] if figure.is_money and "cent" in name else [1]

    def _counts_rows(self, claim: Claim) -> bool:
        figure, facts = claim.figure, self.facts
        if not figure.is_count or (
            claim.is_tight and self._fits(figure) and (figure.nouns or not figure.is_spelled)
        ):
            return False
        if self._is_counted(figure) and facts.total > 1:
            return False
        if facts.total == 1 and facts.measures:
            return figure.value == 1 and (
                (figure.is_spelled and not self._fits(figure)) or bool(set(figure.nouns) & _ROWS)
            )
        if figure.states(facts.total):
            return True
        sizes = {len(claim.focus), *(len(mention.rows) for mention in claim.said.mentions)}
        sizes |= {len({str(row[column]) for row in facts.rows}) for column in facts.labels}
        has_subgroup = self._has_subgroup(claim)
        if (
            len(claim.focus) == figure.value
            and pattern("are|is|have|has").search(claim.clause)
            and not has_subgroup
        ):
            return figure.value < 2  # A list that is given as the whole.
        if has_subgroup:
            sizes |= {len(self._rows_left(claim)), *self._sizes_of_groups(claim)}
        is_picked = re.search(r"(?i)\b(?:the|these|those|next) $", claim.said.words[: figure.start])
        return figure.value in sizes - {0} or bool(is_picked and self._is_a_subgroup(claim))

    def _has_subgroup(self, claim: Claim) -> bool:
        rest = claim.said.words[claim.figure.end :]
        return bool(_SUBGROUP.search(claim.clause) or re.match(r" (?:of|are|have)\b", rest))

    def _is_a_subgroup(self, claim: Claim) -> bool:
        """Whether it may count some of the rows."""
        figure = claim.figure
        is_a_few = figure.is_count and 0 < figure.value < self.facts.total and not claim.is_tight
        is_of_rows = figure.is_spelled or self._names_rows(figure)
        return is_a_few and is_of_rows and self._has_subgroup(claim)

    def _sizes_of_groups(self, claim: Claim) -> Iterator[int]:
        """How many rows have, exceed or fall short of each other figure in the sentence."""
        for other in claim.said.figures[:10]:
            for column in self.facts.measures if other.start != claim.figure.start else ():
                yield sum(_meets(value, other) for value in self.facts.values(column))

    def _rows_left(self, claim: Claim) -> frozenset[int]:
        """The rows that the text has not named before a figure's clause."""
        said = claim.said
        earlier = [m for s in self.statements[: self.statements.index(said)] for m in s.mentions]
        earlier += said.mentions_in(0, said.clause_at(claim.figure.start)[0])
        return frozenset(range(len(self.facts.rows))).difference(*(m.rows for m in earlier))

    def _is_counted(self, figure: Figure) -> bool:
        """Whether it counts what the question asks to count."""
        asked = re.search(r"(?i)how many (\w+)", self.question)
        return bool(asked and self.facts.measures and stems(asked[1])[0] in figure.nouns)

    def _names_rows(self, figure: Figure) -> bool:
        """Whether it counts the things that the rows stand for."""
        measured = set().union(*map(self.facts.terms_of, self.facts.measures))
        labelled = set().union(*map(self.facts.terms_of, self.facts.labels))
        listed = set() if self.facts.measures else self._asked
        return bool(set(figure.nouns) & (_ROWS | labelled | listed) - measured)

    def _is_threshold(self, claim: Claim) -> bool:
        """Such as "the rest are under $200", which is about several rows."""
        figure = claim.figure
        if (
            figure.bound not in (Bound.OVER, Bound.UNDER)
            or figure.is_percent
            or self.facts.total < 2
        ):
            return False
        if claim.is_tight or (TOTAL.search(claim.clause) and "all" not in claim.clause.lower()):
            return False
        is_own = claim.said.mentions_in(*claim.said.clause_at(figure.start))
        is_denied = bool(pattern("no|none").search(claim.clause))
        is_of_rest = pattern("others?|rest|remaining|else").search(claim.clause)
        is_of_all = is_denied or is_of_rest or _EVERY_ROW.search(claim.clause)
        rows = claim.subject if is_own else self._rows_left(claim) if is_of_rest else None
        for column in self.facts.measures:
            values = self.facts.values(column, rows)
            holds = [_meets(value, figure) != is_denied for value in values]
            if holds and (all(holds) if is_own or is_of_all else any(holds)):
                return True
        return False

    def _fits(self, figure: Figure) -> bool:
        return any(self.fits(figure, column) for column in self.facts.measures)

    def fits(self, figure: Figure, column: int) -> bool:
        """Whether it is in the terms of one of the result's measures."""
        name = self.facts.terms_of(column)
        is_whole = not any(value % 1 for value in self.facts.values(column)[:1000])
        if figure.is_percent:
            return bool((name | self._asked) & RATIO_TERMS)
        if figure.is_money:
            is_counted = "count" in name or "how many" in self.question.lower()
            return not is_whole or (not is_counted and bool((name | self._asked) & _MONEY))
        if not figure.nouns:
            return not figure.is_multiple
        if any(figure.nouns[0] in units and name & units.keys() - {"min"} for units in _UNITS):
            return True
        is_named = set(figure.nouns) & (name | self._asked) and not self._names_rows(figure)
        return bool(is_named) and (is_whole or figure.step != 1 or bool(set(figure.nouns) & name))

    def _fault_in(self, claim: Claim, is_shown: bool) -> Finding | None:
        said, figure, facts = claim.said, claim.figure, self.facts
        if claim.is_explained:
            return self._misplaced(claim) if claim.cells else None
        if figure.is_negated:
            return said.contradicts("The text denies a figure of the result.")
        if facts.is_cut:
            return said.is_unclear("The result is too large to check the text's figures against.")
        is_given = figure.value in self._literals or any(
            g.value == figure.value for g in self._given
        )
        is_given &= not (figure.is_multiple or figure.is_percent) or figure.written in self.question
        if is_given and not (
            self._fits(figure) and figure.bound is Bound.EXACT and not self._is_stated(claim)
        ):
            return None
        is_placed = claim.is_tight or not (is_shown or self.stated or facts.total > 1)
        if figure.may_be_a_year and not (is_placed or self._is_counted(figure)):
            return None
        is_in_a_name = re.search(r"[\w,] [A-Z][a-z]+ $", said.words[: figure.start])
        if is_in_a_name and figure.is_count and not figure.nouns and facts.total == 1:
            return None  # As in "Season 3".
        is_its_own = claim.is_tight and not (self._is_stated(claim) or CHANGE.search(claim.clause))
        is_total = TOTAL.search(claim.clause) and not PART.search(claim.clause)
        is_anothers = bool(self._cells(figure, frozenset(), ""))
        if not (is_its_own or is_total or is_anothers) and self._derivations.could_be(figure):
            claim.is_explained = True
        claim.is_explained |= self._is_arithmetic(claim, is_firm=True)
        if claim.is_explained or self._is_arithmetic(claim) or self._is_a_subgroup(claim):
            return None
        wrong = said.contradicts(_WRONG, self._truth(claim))
        if figure.is_percent or figure.is_multiple:
            return self._fault_in_ratio(claim, wrong, is_shown)
        if figure.is_count and self._names_rows(figure) and not claim.is_tight and facts.total > 1:
            is_of_more = self._has_other_scope(claim) or (
                facts.is_partial and figure.value > facts.total
            )
            if is_of_more and (facts.is_partial or not facts.measures):
                return None
            return said.contradicts(
                "The text miscounts the result's rows.", f" There are {facts.total}."
            )
        if not facts.measures:
            return None
        if claim.subject and self._fits(figure) and is_anothers:
            return said.contradicts(
                "The text gives one row's figure to another.", self._truth(claim)
            )
        if facts.total > 1:
            return self._fault_among_rows(claim, wrong, is_shown)
        return self._fault_in_one_row(claim, wrong, is_shown)

    def _fault_among_rows(self, claim: Claim, wrong: Finding, is_shown: bool) -> Finding | None:
        """For an amount that a result of several rows does not bear out."""
        said, figure, facts = claim.said, claim.figure, self.facts
        is_stated = is_shown or self._is_stated(claim)
        if self._is_elsewhere(figure) and (is_stated or not claim.subject):
            return None
        if not self._fits(figure):
            if claim.is_tight and not (is_stated or self._has_other_scope(claim)):
                return said.is_unclear(_UNCONFIRMED) if figure.is_money else wrong
            # A total in other words is known by its size.
            totals = (sum(facts.values(column)) for column in facts.measures)
            is_near = any(total > 1000 and 0.7 < figure.value / total < 1.4 for total in totals)
            return wrong if is_near and TOTAL.search(claim.clause) else None
        is_outside = said.names_in(*said.clause_at(figure.start)) and not claim.subject
        if facts.is_partial and not (claim.is_tight or _OF_THE_SHOWN.search(claim.clause)):
            is_wider = _OTHER_SCOPE.search(claim.clause) and not PART.search(claim.clause)
            if is_outside or is_wider or _EVERYTHING.search(claim.clause):
                return None
        per = re.match(r"(?: \w+)? (?:per|each|an?) (\w+)", said.words[figure.end :])
        if per and is_stated and not terms(per[1]) & (self.column_terms | self._asked):
            return None
        is_listed = any(other.said is said and other.cells for other in self.figures)
        return said.is_unclear(_UNCONFIRMED) if is_outside and not is_listed else wrong

    def _fault_in_one_row(self, claim: Claim, wrong: Finding, is_shown: bool) -> Finding | None:
        """For an amount that a result of one row does not bear out."""
        said, figure, facts = claim.said, claim.figure, self.facts
        fits, has_scope = self._fits(figure), self._has_other_scope(claim)
        if not (is_shown or self._is_stated(claim)):
            sizes = [figure.value / v for c in facts.measures for v in facts.values(c) if v]
            is_near = any(0.5 < size < 2 for size in sizes) or self._is_elsewhere(figure)
            is_near |= any(
                size > 0 and abs(math.remainder(math.log10(size), 1)) < 0.02 for size in sizes
            )
            if self.named and not (fits or is_near) and "how m" not in self.question.lower():
                return None if has_scope else said.is_unclear(_UNCONFIRMED)
            is_aside = has_scope and not (fits or is_near)
            return said.is_unclear(_UNCONFIRMED) if is_aside else wrong
        true = [each for each in self.figures if each.cells]
        follows = bool(true) and self.figures.index(true[0]) < self.figures.index(claim)
        if true and not has_scope and (fits or not follows):
            # The true figure may be there, and be said of something else.
            counts_else = figure.nouns and fits and not any(self._fits(c.figure) for c in true)
            if counts_else or all(map(self._is_set_aside, true)):
                return wrong
        is_anothers = true and all(c.said.names_in(*c.said.clause_at(c.figure.start)) for c in true)
        if is_anothers and fits and pattern("in all|in total|overall").search(claim.clause):
            return said.is_unclear(_UNCONFIRMED)
        if has_scope or not fits or self._is_operand(figure):
            return None
        if follows and self._is_elsewhere(figure):
            return None
        values = [abs(v) for column in facts.measures for v in facts.values(column) if v]
        orders = [math.log10(abs(figure.value) / value) for value in values if figure.value]
        if not true or any(abs(order - round(order)) < 0.02 for order in orders):
            return wrong
        is_a_part = follows and figure.is_count and figure.value < max(values, default=0)
        goes_on = re.match(r" \w", said.words[figure.end :]) and not TOTAL.search(claim.clause)
        return None if is_a_part and goes_on else said.is_unclear(_UNCONFIRMED)

    def _is_elsewhere(self, figure: Figure) -> bool:
        return any(map(figure.states, self._elsewhere))

    def _is_set_aside(self, claim: Claim) -> bool:
        """Whether a figure is given as a comparison or a detail, and not as the answer."""
        said, figure = claim.said, claim.figure
        lead = said.words[said.clause_at(figure.start)[0] : figure.start]
        cues = {cue.lower() for cue in _ASIDE.findall(lead) + _EXTREME.findall(lead)}
        if any(cue not in self.column_terms and cue not in self.question.lower() for cue in cues):
            return not (self.named or _EXTREME.search(self.question))
        return bool(
            figure.nouns
            and AVERAGE.search(claim.clause)
            and not self._fits(figure)
            and "how many" in self.question.lower()
        )

    def _fault_in_ratio(self, claim: Claim, wrong: Finding, is_shown: bool) -> Finding | None:
        said, figure, facts = claim.said, claim.figure, self.facts
        if self._fits(figure):
            if facts.total > 1 or not (is_shown or self.stated):
                return wrong
            if not (self._has_other_scope(claim) or CHANGE.search(claim.clause)):
                rest = [
                    100 - c.figure.value for c in self.figures if c.cells and c.figure.is_percent
                ]
                return None if any(map(figure.states, rest)) else said.is_unclear(_WRONG)
        is_change = figure.is_signed or figure.is_multiple or bool(CHANGE.search(claim.clause))
        if facts.total > 1 and facts.measures:
            is_outside = said.names_in(0, len(said.text))
            if is_change:
                return None if is_outside and facts.is_partial else wrong
            if not facts.is_partial or _OF_THE_SHOWN.search(claim.clause):
                return wrong
        # Where the sentence gives both numbers, their ratio is known.
        amounts = [
            c
            for c in self.figures
            if c.said is said and not (c.figure.is_percent or c.figure.is_year)
        ]
        has_base = any(
            re.search(
                r"\b(?:of|from|to|vs\.?|with)(?: the| our| your| all)? $",
                said.words[: c.figure.start],
            )
            for c in amounts[1:]
        )
        if self.stated and (has_base or (is_change and sum(bool(c.cells) for c in amounts) > 1)):
            return wrong
        if is_change and len(facts.measures) == 2 and not said.names_in(0, len(said.text)):
            return said.is_unclear(_UNCONFIRMED)
        if not (is_shown or self.stated or self.named) and facts.measures and facts.total == 1:
            return said.is_unclear(_UNCONFIRMED)
        return None

    def _is_stated(self, claim: Claim) -> bool:
        """Whether the text also gives the true figure of what this one is about."""
        rows = claim.subject if self.facts.total > 1 else None
        stated = {column for row, column in self.stated if rows is None or row in rows}
        if self.facts.total == 1 and self._fits(claim.figure) and not self._has_other_scope(claim):
            return stated >= set(self.facts.measures)
        return bool(stated)

    def _has_other_scope(self, claim: Claim) -> bool:
        said, clause = claim.said, claim.clause
        start, end = said.clause_at(claim.figure.start)
        lead = said.words[start : claim.figure.start + 1]
        own = self._asked | self.column_terms
        cues = [*AVERAGE.findall(clause), *_EXTREME.findall(clause), *CHANGE.findall(clause)]
        if "avg" in self.column_terms:
            cues += pattern("total|combined").findall(lead)
        is_item_of_a_list = said.is_item and ":" in lead and not terms(lead) & own
        return bool(
            _OTHER_SCOPE.search(lead)
            or _A_WHOLE.search(lead[:-1])
            or (_OTHER_SCOPE.match(said.words) and said.figures[0].start >= said.clauses[0][1])
            or said.names_in(start, end)
            or lead.startswith("Of ")
            or (re.match(r", (?:with|at) ", lead) and said.names_in(*said.clause_at(start - 1)))
            or is_item_of_a_list
            or any(
                not terms(cue) & own and cue.lower() not in self.question.lower() for cue in cues
            )
        )

    def _is_arithmetic(self, claim: Claim, *, is_firm: bool = False) -> bool:
        """Whether it follows from the figures near it: with `is_firm`, from confirmed ones only."""
        at = self.figures.index(claim)
        near = [c for c in self.figures[max(0, at - 6) : at + 5] if c is not claim]
        near = [c for c in near if not (c.figure.is_year or c.figure.is_percent)]
        if self.facts.total > 1:
            near = [c for c in near if c.said is claim.said]
        is_known = [c.is_explained or any(map(c.figure.states, self._elsewhere)) for c in near]
        firm = [c.figure.value for c, known in zip(near, is_known, strict=True) if known]
        derived = [c.figure.value for c in near if c.is_explained and not c.cells]
        if follows_from(claim.figure, derived, []) and self.facts.total > 1:
            return True
        loose = [c.figure.value for c, known in zip(near, is_known, strict=True) if not known]
        loose = [] if is_firm else loose
        if self.facts.total > 1:
            return (
                bool(loose)
                and not self._fits(claim.figure)
                and follows_from(claim.figure, firm, loose)
            )
        is_answered = any(each.cells and not self._is_set_aside(each) for each in self.figures)
        return is_answered and follows_from(claim.figure, firm, loose)

    def _is_operand(self, figure: Figure) -> bool:
        """Whether it is one of the parts from which the reply works out the result."""
        parts = [
            c.figure.value for c in self.figures[:20] if not c.cells and c.figure is not figure
        ]
        for stating in (c.figure for c in self.figures if c.cells):
            if follows_from(stating, [figure.value], parts):
                return True
            sums = (sum(some) for size in (2, 3, 4) for some in combinations(parts[:8], size))
            if any(stating.states(figure.value + rest) for rest in sums):
                return True
        return False

    def _misplaced(self, claim: Claim) -> Finding | None:
        """A true figure may be said of something else: another period, or a runner-up."""
        said, figure = claim.said, claim.figure
        start, end = said.clause_at(figure.start)
        for other in (f for f in said.figures if start <= f.start < end):
            bounds = {given.bound for given in self._given if given.value == other.value}
            if other.bound not in bounds and {*bounds, other.bound} == {Bound.OVER, Bound.UNDER}:
                return said.contradicts("The text turns the question's condition around.")
        own, asked = _periods_in(said.words), _periods_in(self.question)
        if self.facts.total == 1 and any(asked.get(year, own[year]) != own[year] for year in own):
            return said.is_unclear("The text may give the result's figure to another period.")
        asked_years = {given.value for given in self._given if given.is_year}
        years = {f.value for f in said.figures if f.is_year and start <= f.start < end}
        is_repeated = any(c is not claim and c.cells & claim.cells for c in self.figures)
        if claim.subject or is_repeated or self.facts.total > 1 or CHANGE.search(claim.clause):
            return None
        if asked_years and years and not years & asked_years:
            return said.contradicts("The text gives the result's figure to another year.")
        return None

    def columns_meant(self, claim: Claim) -> set[int]:
        """The measures that the words nearest to a figure name."""
        said, figure = claim.said, claim.figure
        names = {column: self.facts.terms_of(column) for column in self.facts.measures[:20]}
        shared = set.intersection(*names.values()) if len(names) > 1 else set()
        start, end = said.clause_at(figure.start)
        others = [f for f in said.figures if not f.is_year]
        start = max([start, *(f.end for f in others if f.end <= figure.start)])
        lead = re.sub(r"^[^(]*\)", "", said.words[start : figure.start])  # Another figure's aside.
        if pattern(r"rang\w+|from|between").search(said.words[: figure.start]) and not figure.nouns:
            lead += " min" * bool(re.search("(?:from|between) $", lead))
            lead += " max" * bool(re.fullmatch(r" ?(?:\w+ )?(?:to|and) ", lead))
        is_last = not any(figure.end <= f.start < end for f in others)
        after = re.match(r"(?: [a-z]+)? (?:in|for) \w+", said.words[figure.end :])
        for words in (
            set(figure.nouns),
            terms(after[0] if after else ""),
            terms(re.sub(rf"{LABEL} [a-z]+s (?:are|were) the", "", lead)),
            terms(said.words[figure.end : end]) if is_last else set(),
        ):
            if meant := {column for column, name in names.items() if name & words - shared}:
                return {
                    column for column in meant if not figure.is_money or self.fits(figure, column)
                }
        return set()

    def _swapped_columns(self) -> list[Finding]:
        """Two figures, each said of the other's column. One alone only raises a doubt."""
        astray = [
            (claim, meant)
            for claim in (() if self.is_too_much else self.figures)
            if claim.columns & set(self.facts.measures)
            and len(meant := self.columns_meant(claim)) == 1
            and not meant & claim.columns
        ]
        return [
            claim.said.contradicts("The text gives one column's figure to another.")
            for claim, meant in astray
            if any(meant & other.columns for other, _ in astray)
            or set(claim.figure.nouns) & self.facts.terms_of(min(meant))
        ]

    def _truth(self, claim: Claim) -> str:
        rows = claim.subject or frozenset(range(min(2, len(self.facts.rows))))
        if len(rows) != 1 or not self.facts.measures:
            return ""
        values = [v for column in self.facts.measures[:4] for v in self.facts.values(column, rows)]
        return (
            f" The result has {', '.join(f'{value:,.12g}' for value in values)}." if values else ""
        )


def _periods_in(words: str) -> dict[str, str]:
    """For each year, whether the words mean the time before it, in it or after it."""
    found = re.findall(r"\b(before|after|in) ((?:19|20)\d\d)\b", words.lower())
    return {year: side for side, year in found}


def _meets(value: float, figure: Figure) -> bool:
    if figure.bound in (Bound.OVER, Bound.UNDER):
        return value == figure.value or (value > figure.value) == (figure.bound is Bound.OVER)
    return figure.states(value)
