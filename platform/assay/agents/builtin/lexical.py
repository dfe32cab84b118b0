"""Ranks texts by the words that they share with a question (BM25)."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Chinese and Japanese put no spaces between words, so each character stands for one.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\d+|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")
_ENDING = re.compile(r"(?<=...)(?:ies|ing|ed|es|(?<!s)s|e|y)$")
_FILLER = re.compile(
    r"an?|and|are|by|did|do|does|for|from|how|in|is|me|of|on|our|the|to|was|we|were|what|which|with"
)
SATURATION, LENGTH_WEIGHT = 1.2, 0.5


def words(text: str) -> list[str]:
    found = _WORD.findall(_CAMEL_CASE.sub(" ", text).casefold())
    return [_ENDING.sub("", word) for word in found if not _FILLER.fullmatch(word)]


class LexicalIndex:
    def __init__(self, texts: Iterable[str]) -> None:
        documents = [Counter(words(text)) for text in texts]
        mean_length = max(1, sum(d.total() for d in documents)) / max(1, len(documents))
        self._size = len(documents)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for position, document in enumerate(documents):
            length = 1 - LENGTH_WEIGHT + LENGTH_WEIGHT * document.total() / mean_length
            for word, count in document.items():
                self._postings[word].append((position, count / (count + SATURATION * length)))

    def scores(self, query: str) -> dict[int, float]:
        """The score of each text that shares a word with the query, by its position."""
        scores: dict[int, float] = defaultdict(float)
        for word in sorted(set(words(query)) & self._postings.keys()):
            postings = self._postings[word]
            rarity = math.log(1 + (self._size - len(postings) + 0.5) / (len(postings) + 0.5))
            for position, weight in postings:
                scores[position] += rarity * weight
        return scores

    def ranked(self, query: str) -> list[int]:
        return best_first(self.scores(query))


def best_first(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=lambda position: (-scores[position], position))
