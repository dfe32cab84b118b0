"""What a question in English settles about the form of its answer."""

import re
from collections.abc import Iterable
from functools import cached_property

from assay.sql.compare.forms.words import Words, sequence, words_of

EXACT = 99  # The places of a number that must not be rounded.

_COUNTS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_COUNT = rf"(?:\d+|{'|'.join(_COUNTS[1:])}|twelve|fifteen|twenty|fifty|hundred)"
_NEAREST = {"thousandth": 3, "hundredth": 2, "cent": 2, "penny": 2, "tenth": 1}
_NEAREST |= {"ten": -1, "hundred": -2, "thousand": -3, "million": -6}
_DECIMALS = re.compile(
    rf"\b(\d+|a|a single|no|{'|'.join(_COUNTS)})[ -]"
    r"(?:decimal|d\.?p\b|places?\b(?! (?!after))|digits? after)"
)
_PERCENT = re.compile(
    r"(?<![\d ]) ?\b(percent(age)?s?|per cent|pct)\b|(?<![\d ]) ?%|\b0 ?(to|-|and) ?100\b"
)
_FRACTION = re.compile(r"\bfractions?\b|\bas an? (decimal|ratio|proportion)\b|\b0 ?(to|-|and) ?1\b")
_NOTHING = r"(none|no|zero|0|without|never|nothing|empty|not|\w+n't)"
_WITH_ZEROS = re.compile(
    rf"\b(includ\w+|even|also|keep|along with|plus)\b[^.?]*\b{_NOTHING}\b|\bwhether or not\b"
    r"|\b(with|show\w*|use|using|as|count\w*|report\w*|put|give) (a )?(0|zeros?)"
    r" (for|if|when|where)\b"
    r"|\b(0|zeros?) (if|when|where|included)\b|\bor not\b|\bregardless of whether\b"
)
_WITHOUT_ZEROS = re.compile(
    rf"\b(exclud\w+|omit\w*|skip\w*|ignor\w+|leav\w+ out|drop\w*|hide"
    r"|(not|n't) (include|show|list))"
    rf"\b[^.?]*\b{_NOTHING}\b|\bat least (one|1)\b|\b(had|has|have|with) any\b|\bnon-?zero\b"
    r"|\bonly\b[^.?,]*\b(with|who|that|which|having|where)\b|\bleave (\w+ ){1,6}out\b"
)
_ONCE = re.compile(
    r"\b(distinct|different|unique|de-?dup\w*)\b|(?<!than )(?<!least )\bonce\b"
    r"|\b(no|without|remov\w+|drop\w*) (any )?(duplicat|repe[at])\w+|n[o']t repeat"
)
_EVERY_ROW = re.compile(
    r"\bone( \w+)? (per|for each|for every)\b|\bnot? (remove|de-?dup)\w*"
    r"|\b(includ\w+|keep\w*|with|even( if)?)( \w+){0,3} (duplicat|repe[at])\w+"
    r"|\b(duplicates|repeats) included"
)
_OF_EACH = re.compile(r"\b(of|for) (each|every)\b|\b(each|every) \w+'s\b")
_ONE_ROW = re.compile(
    r"\b(only|just|exactly) (the )?(one|1|top|first|winner|that)\b|\b(one|1) (\w+ )?only\b"
    r"|\b(a|the|one) single\b|\bone (row|result|name|answer)\b|\b(pick|name|return|give me) one\b"
    r"|\btop (one|1)\b|\bnothing else\b"
)
_BREAKS_TIES = re.compile(r"\btie[sd]?\b|\btie-?break")
_KEEPS_TIES = re.compile(
    r"\b(includ\w+|all|with|keep)( \w+){0,2} tie[sd]\b|\btie[sd]?\b.*\b(all|both)\b"
)
_ROW_COUNT = re.compile(rf"\b(?!(?:19|20)\d\d\b){_COUNT}\b")
_TOTAL_ROW = re.compile(
    r"\b(grand|overall) total|\btotals? (row|line)|\b(and|with|plus|add|includ\w+) (a|the) total\b"
    r"(?=\W*$|[,.]| (at|for all|across|over|of all)\b)|\band (overall|in total)\b"
)
# A measure that only picks or sorts the rows is not one that the question wants to see.
_CRITERION = re.compile(
    r"(?<!what is the )(?<!what was the )(?<!what's the )"
    r"\b(most|least|\w{3,}est|best|worst|(more|less|fewer|\w+er) than|over|under|above|below|by"
    r"|in terms of|based on|(order|sorted) of)\b"
    r"( (?!and\b|with\b|what\b|how\b|along\b)[\w$.]*\w){0,4}"
)
_PICKS_ROWS = re.compile(
    r"\b(most|least|\w{3,}est|best|worst|top|bottom|than|leading|rank\w*|order(ed)? (of|by)|sorted"
    r"|exceed\w*|(over|under|above|below) (\W?\d|(the )?average))"
)
_QUANTITY = re.compile(
    r"\bhow (many|much|long|often|big|old|large)\b|\b(counts?|amounts?|figures?)\b"
)
_SECOND_REQUEST = re.compile(r"\b(and|with) (what|their|its|his|her)\b|\balong with\b")
_WHICH = re.compile(r"\b(which|who|whose|whom|where|when|name|list)\b")
_RATIO = frozenset(
    ["percent", "share", "fraction", "proportion", "ratio", "rate", "margin", "growth", "portion"]
)


class Question:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.casefold().replace("\u2019", "'").split())

    @cached_property
    def words(self) -> Words:
        return words_of(self.text)

    @cached_property
    def places(self) -> int | None:
        """The decimals to which it wants numbers rounded, if it says."""
        if found := _DECIMALS.search(self.text):
            count = {"a": "one", "a single": "one", "no": "zero"}.get(found[1], found[1])
            return int(count) if count.isdigit() else _COUNTS.index(count)
        if found := re.search(r"\b(?:nearest (?:whole )?|to the (?=cent\b|penny))(\w+)", self.text):
            return _NEAREST.get(found[1], 0)
        if re.search(r"\b(whole (numbers?|dollars?|percent\w*)|(to|as) an integer)\b", self.text):
            return 0
        exact = (
            r"\b(exact|precise|unrounded|full precision)\b|\bexactly\W*$|(n't|not?|without) round"
        )
        return EXACT if re.search(exact, self.text) else None

    def without_places(self) -> "Question":
        """For values as they were before any rounding."""
        question = Question(self.text)
        question.places = None
        return question

    @cached_property
    def wants_percent(self) -> bool:
        return self._says(_PERCENT) and not self._says(_FRACTION)

    @cached_property
    def wants_fraction(self) -> bool:
        scale_is_given = re.search(
            r"\b0 ?(to|-|and) ?1\b|\bas an? |\bnot (as )?an? perc", self.text
        )
        return self._says(_FRACTION) and (not self._says(_PERCENT) or bool(scale_is_given))

    @property
    def is_about_a_ratio(self) -> bool:
        return names_a_ratio(self.words)

    @property
    def wants_zero_rows(self) -> bool | None:
        """None where it does not say."""
        if self._says(_WITHOUT_ZEROS):
            is_unclear = self._says(_WITH_ZEROS) and "n't include" not in self.text.replace(
                " not", "n't"
            )
            return None if is_unclear else False
        return self._says(_WITH_ZEROS) or None

    @property
    def wants_duplicates(self) -> bool | None:
        if self._says(_ONCE) != self._says(_EVERY_ROW):
            return self._says(_EVERY_ROW)
        return None

    @property
    def speaks_of_each_row(self) -> bool:
        return self._says(_OF_EACH) or self._says(_EVERY_ROW)

    @property
    def wants_one_row(self) -> bool:
        return self._says(_ONE_ROW) or (self._says(_BREAKS_TIES) and not self._says(_KEEPS_TIES))

    @property
    def counts_its_rows(self) -> bool:
        return self._says(_ROW_COUNT)

    @property
    def wants_total_row(self) -> bool:
        return self._says(_TOTAL_ROW)

    @property
    def refuses_total_row(self) -> bool:
        return bool(re.search(r"\b(no|without( an?| the)?) (grand )?totals?\b", self.text))

    @property
    def has_a_criterion(self) -> bool:
        """Whether it picks or sorts rows by a measure."""
        return self._says(_PICKS_ROWS)

    @property
    def asks_which(self) -> bool:
        return self._says(_WHICH)

    @property
    def asks_for_a_quantity(self) -> bool:
        return bool(_QUANTITY.search(self._request)) or self._says(_SECOND_REQUEST)

    def asks_for(self, words: Iterable[str]) -> bool:
        """Whether it names one of these as something to show."""
        return not words_of(self._request).isdisjoint(words)

    def asks_only_for(self, word: str) -> bool:
        said, word = " ".join(sequence(self.text)), re.escape(word)
        only = rf"\b(only|just) (the |their |it |its )?(\w+ )?{word}$|\b{word} only$"
        return bool(re.search(only, said.removesuffix(" please")))

    @cached_property
    def _request(self) -> str:
        return _CRITERION.sub(" ", self.text)

    def _says(self, cue: re.Pattern[str]) -> bool:
        return bool(cue.search(self.text))


def names_a_ratio(words: Words) -> bool:
    return not words.isdisjoint(_RATIO)
