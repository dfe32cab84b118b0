"""Chooses the golden assets that are most like a question."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from assay.agents import limits
from assay.agents.base import GoldenAsset, OwnAnswers, Question
from assay.agents.builtin.lexical import LexicalIndex
from assay.agents.builtin.once import Once
from assay.agents.steps import StepRecorder
from assay.llm.client import Model, ModelUnavailable

EMBEDDED_AT_ONCE = 512  # Python's floats take eight times the memory of the matrix's.


class GoldenAssets:
    def __init__(self, assets: Sequence[GoldenAsset], embedder: Model | None) -> None:
        self._assets = assets
        self._embedder = embedder
        self._own_answers = OwnAnswers(assets)
        self._index: Once[LexicalIndex] = Once()
        self._matrix: Once[Any] = Once()

    def similar(self, question: Question, topic: str, recorder: StepRecorder) -> list[GoldenAsset]:
        withheld = self._own_answers.positions(question)
        if len(self._assets) == len(withheld):
            return []
        if self._embedder:
            ranked = self._by_meaning(self._embedder, question, topic, recorder)
        else:
            ranked = self._by_words(question, topic)
        allowed = (self._assets[position] for position in ranked if position not in withheld)
        return list(islice(allowed, limits.GOLDEN_ASSETS))

    def _by_words(self, question: Question, topic: str) -> list[int]:
        texts = (asset.question for asset in self._assets)
        ranked = self._index.get(lambda: LexicalIndex(texts), question.cancel).ranked(topic)
        if len(self._assets) <= limits.GOLDEN_ASSETS:
            ranked += [n for n in range(len(self._assets)) if n not in ranked]
        return ranked

    def _by_meaning(
        self, embedder: Model, question: Question, topic: str, recorder: StepRecorder
    ) -> list[int]:
        import numpy

        def embed(texts: list[str], label: str) -> Any:
            embeddings = embedder.embed(texts, cancel=question.cancel)
            recorder.add("embed", input=label, usage=embeddings.usage)
            return numpy.array(embeddings.vectors, dtype=numpy.float32)

        def embed_assets() -> Any:
            texts = [asset.question for asset in self._assets]
            starts = range(0, len(texts), EMBEDDED_AT_ONCE)
            parts = [embed(texts[n : n + EMBEDDED_AT_ONCE], "golden assets") for n in starts]
            matrix = numpy.concatenate(parts)
            return matrix / numpy.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)

        try:
            matrix = self._matrix.get(embed_assets, question.cancel)
            similarity = matrix @ embed([topic], topic)[0]
        except ValueError:
            message = f"The model {embedder.name} sent embeddings of different lengths."
            raise ModelUnavailable(message) from None
        return list(numpy.argsort(-similarity, kind="stable").tolist())
