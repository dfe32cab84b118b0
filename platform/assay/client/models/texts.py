"""Text fields that take what an application has to hand."""

from typing import Annotated, Any
from uuid import UUID

from pydantic import BeforeValidator

from assay.client.models.base import Label


def _blank_for_none(text: Any) -> Any:
    return "" if text is None else text


def _spelt(identifier: Any) -> Any:
    return str(identifier) if type(identifier) in (int, UUID) else identifier


Text = Annotated[str, BeforeValidator(_blank_for_none, json_schema_input_type=str | None)]
ShortText = Annotated[Label, BeforeValidator(_blank_for_none, json_schema_input_type=Label | None)]
Identifier = Annotated[Label, BeforeValidator(_spelt, json_schema_input_type=Label | int)]
