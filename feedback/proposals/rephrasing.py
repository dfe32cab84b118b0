"""Has a model put a question in other words. It sees neither the reference nor the edit."""

from functools import partial
from threading import Event

from assay.agents.base import question_identity
from assay.llm.client import Model
from assay.llm.replies import json_objects
from assay.llm.structured import MATERIAL_NOTICE, Structured, Unusable, as_material, ask_for
from assay.sql.rows import storable

REPHRASINGS = 3
_FORMAT = 'Reply with one JSON object and nothing else: {"rephrasings": [text, text, text]}'
_INSTRUCTIONS = (
    f"You reword a question about data in {REPHRASINGS} ways, as other people might ask it. Each "
    "must have exactly the same answer: keep every name, number, period and condition, and change "
    f"the other words and their order.\n\n{MATERIAL_NOTICE}\n\n{_FORMAT}"
)


def rephrase(model: Model, question: str, cancel: Event) -> Structured[list[str]]:
    messages = [
        {"role": "system", "content": _INSTRUCTIONS},
        {"role": "user", "content": as_material({"question": question})},
    ]
    return ask_for(partial(_read, question), model, messages, reply_format=_FORMAT, cancel=cancel)


def _read(question: str, reply: str) -> list[str]:
    lists = (each.get("rephrasings") for each in json_objects(reply))
    given = next((each for each in lists if isinstance(each, list)), [])
    texts = {question_identity(text): text for text in given if isinstance(text, str)}
    own = question_identity(question)
    # One that still holds the question word for word would let a memorised fix through.
    usable = [storable(text.strip()) for said, text in texts.items() if said and own not in said]
    if not usable:
        raise Unusable("it has no rephrasing in other words than the question's")
    return usable[:REPHRASINGS]
