"""Gives the demo live traces and feedback. They are made up, and marked as sample data."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from assay.core.formatting import counted
from assay.files.documents import load_yaml, read_file
from assay.schemas.traces import NewTrace, TraceStep
from feedback.graders.services import create_grader
from feedback.models import Feedback
from feedback.ratings.services import Opinion, save_feedback
from workspaces.accounts.access import LOCAL
from workspaces.catalog.services import draft_runtime
from workspaces.models import Workspace
from workspaces.settings.end_users import find_end_user
from workspaces.traces.store import record_traces

SPEAKERS = {"says": Feedback.Source.USER, "staff_says": Feedback.Source.ADMIN}
APART = timedelta(hours=11)


def add_sample_traffic(workspace: Workspace) -> None:
    path = Path(__file__).with_name("traffic.yaml")
    samples = load_yaml(read_file(path), path.name)
    entries = samples["traces"]
    with draft_runtime(workspace) as runtime:
        results = [
            runtime.reader(find_end_user(workspace, entry["user"])).query(entry["sql"]).sample()
            if "sql" in entry
            else None
            for entry in entries
        ]
    reported = [
        _reported(entry, rows, age=APART * (len(entries) - place))
        for place, (entry, rows) in enumerate(zip(entries, results, strict=True))
    ]
    with transaction.atomic():
        traces = record_traces(workspace, reported, by=LOCAL)
        for trace, entry, rows in zip(traces, entries, results, strict=True):
            trace.is_sample, trace.rows = True, rows
            trace.save(update_fields=["is_sample", "rows"])
            for key in SPEAKERS.keys() & entry.keys():
                opinions = {Feedback.WHOLE_TRACE: Opinion(**entry[key])}
                save_feedback(trace, opinions, source=SPEAKERS[key], by=LOCAL)
        if not workspace.graders.exists():
            create_grader(workspace, name="Sample rubric", rubric=samples["rubric"], by=LOCAL)


def _reported(entry: dict[str, Any], rows: dict[str, Any] | None, *, age: timedelta) -> NewTrace:
    steps = [TraceStep(name="answer", output=entry["text"])]
    if rows:
        ran = TraceStep(name="run_sql", input=entry["sql"], output=counted(rows["total"], "row"))
        steps.insert(0, ran)
    return NewTrace(
        **{key: value for key, value in entry.items() if key not in SPEAKERS},
        steps=steps,
        cost_usd=0,
        created_at=timezone.now() - age,
    )
