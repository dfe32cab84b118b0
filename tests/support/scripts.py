"""Workspace keys and replies for runs against scripted models and agents."""

import json

from tests.support.commands import assay

CRITERIA = ("Answers the question", "Consistent with the reference", "Complete")


def on_model(server, name="scripted", **provider):
    """The keys that make this server the workspace's model."""
    return {"model": name, "providers": {"default": {"base_url": server.url, **provider}}}


def http_agent(server, **settings):
    return {"kind": "http", "url": server.url, **settings}


def verdict(passed=None, **fields):
    """An evaluator's reply: a pass, a fail, or with `score=` a score."""
    criteria = [{"name": name, "met": passed is not False, "reason": "So."} for name in CRITERIA]
    decision = {} if passed is None else {"pass": passed}
    return json.dumps({"criteria": criteria, **decision, **fields})


def numbered_cases(count):
    return [{"key": f"c{n}", "question": f"{n}", "sql": f"SELECT {n}"} for n in range(count)]


def right_answer(body):
    """An HTTP agent's reply to one of `numbered_cases`."""
    return {"sql": f"SELECT {body['question']}"}


def run_shop(*flags):
    return assay("run", "shop", "--json", *flags)


def reasons(ran):
    return [result["reason"] for result in ran.json["results"]]
