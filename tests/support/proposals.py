"""Replies for the models that propose edits and rephrase questions."""

import json
import re

from tests.support.model_server import prompt_of


def is_proposer(body):
    return prompt_of(body).startswith("You improve the context")


def is_rephraser(body):
    return prompt_of(body).startswith("You reword")


def suggestion(title="A fix", reason="It was missing.", wrong_references=None, **edit):
    doubts = {"wrong_references": wrong_references} if wrong_references else {}
    return json.dumps({"title": title, "reason": reason, "edit": edit, **doubts})


def rephrase(body):
    """Keeps every word of the question, and changes their order."""
    question = re.search(r"<question_\w+>\n(.*?)\n</question_", prompt_of(body), re.DOTALL)[1]
    words = " ".join(reversed(question.rstrip("?.").split()))
    return json.dumps({"rephrasings": [f"Tell me: {words}", f"I wonder: {words}"]})
