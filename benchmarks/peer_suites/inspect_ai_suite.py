"""python inspect_ai_suite.py CASES CONCURRENCY. Prints the number that passed."""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa

rows, at_once = json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2])
samples = [Sample(id=row["key"], input=row["question"], target=row["sql"]) for row in rows]
task = Task(dataset=samples, scorer=model_graded_qa(model="openai-api/local/inspect-ai"))
[log] = eval(
    task,
    model="openai-api/local/agent",
    max_connections=at_once,
    max_samples=at_once,
    display="none",
    log_dir="logs",
)
print(round(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples))
