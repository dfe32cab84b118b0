import json
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from assay import limits
from assay.client.models.base import Request
from assay.client.models.texts import Text
from assay.grades import Tier


def _as_text(content: Any) -> Any:
    is_json = isinstance(content, dict | list | int | float)
    return json.dumps(content, ensure_ascii=False) if is_json else content


def _as_tier(word: Any) -> Any:
    if not isinstance(word, str):
        return word
    return "-".join(word.lower().replace("_", " ").split()) or None


Content = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]


class TestExampleItem(Request):
    """An input and an output. Graded below high, it shows the evaluator what falls short."""

    __test__ = False  # pytest would otherwise collect it from the tests that import it.

    input_type: str = "text"
    input_content: Content
    input_description: Text = ""
    output_type: str = "text"
    output_content: Content
    output_description: Text = ""
    graded_quality: Annotated[Tier | None, BeforeValidator(_as_tier)] = None
    quality_reason: Text = ""


class Examples(Request):
    examples: list[TestExampleItem] = Field(max_length=limits.EXAMPLES_IN_A_BATCH)
