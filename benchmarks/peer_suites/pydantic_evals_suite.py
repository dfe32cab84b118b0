"""python pydantic_evals_suite.py CASES CONCURRENCY. Prints the number that passed."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge

agent = Agent(OpenAIChatModel("agent"))
judge = LLMJudge(
    rubric="The SQL answers the question as the expected output does.",
    model=OpenAIChatModel("pydantic-evals"),
    include_input=True,
    include_expected_output=True,
)


async def answer(question: str) -> str:
    return (await agent.run(question)).output


rows = json.loads(Path(sys.argv[1]).read_text())
cases = [Case(name=row["key"], inputs=row["question"], expected_output=row["sql"]) for row in rows]
dataset = Dataset(name="speed", cases=cases, evaluators=[judge])
report = dataset.evaluate_sync(answer, max_concurrency=int(sys.argv[2]), progress=False)
print(sum(each.value for case in report.cases for each in case.assertions.values()))
