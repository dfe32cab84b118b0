"""The tables and columns that live traffic reads and no case does."""

from collections.abc import Sequence
from datetime import timedelta

from django.core.cache import cache
from django.utils import timezone
from pydantic import Field

from assay.core.errors import InvalidInput
from assay.core.values import Value
from assay.sql.catalog import Catalog
from assay.sql.parsing import columns_read
from assay.sql.weaknesses import Gap, coverage_gaps
from workspaces.accounts.access import Actor, require
from workspaces.catalog.services import draft_runtime
from workspaces.drafts.context import Kind
from workspaces.drafts.services import read_draft
from workspaces.encryption import fingerprint
from workspaces.models import Role, Trace, Workspace

DAYS, MOST_DAYS = 30, 3650
TRACES_READ = 5_000


class CoverageGap(Value):
    table: str
    column: str | None = Field(description="Null for a table that no case reads at all.")
    traces: int
    latest_trace: int


class Coverage(Value):
    days: int
    traces: int = Field(description="The live traces with a query that were read.")
    is_cut_short: bool = Field(description="There were more, and only the newest were read.")
    cases: int = Field(description="The draft's cases that have a reference query.")
    gaps: list[CoverageGap]


def read_coverage(workspace: Workspace, *, days: int = DAYS, by: Actor) -> Coverage:
    require(by, Role.VIEWER, workspace, to="see its coverage")
    if not 1 <= days <= MOST_DAYS:
        raise InvalidInput(f"The number of days must be from 1 to {MOST_DAYS:,}.")
    since = timezone.now() - timedelta(days=days)
    live = workspace.traces.filter(source=Trace.Source.LIVE, created_at__gte=since).exclude(sql="")
    traffic = list(live.order_by("-pk").values_list("pk", "sql")[: TRACES_READ + 1])
    read, references = traffic[:TRACES_READ], references_of(workspace)
    queries = [sql for each in references.values() for sql in each]
    return Coverage(
        days=days,
        traces=len(read),
        is_cut_short=len(traffic) > len(read),
        cases=len(references),
        gaps=_gaps(catalog_of(workspace), queries, read) if read else [],
    )


def references_of(workspace: Workspace) -> dict[str, tuple[str, ...]]:
    cases = read_draft(workspace, leaving_out=[Kind.ANSWER]).cases
    return {key: case.references for key, case in cases.items() if case.references}


def catalog_of(workspace: Workspace) -> Catalog:
    with draft_runtime(workspace) as runtime:
        return runtime.warehouse.catalog


def _gaps(
    catalog: Catalog, references: Sequence[str], traffic: Sequence[tuple[int, str]]
) -> list[CoverageGap]:
    """Parsing thousands of queries takes seconds, which turning a page must not spend again."""
    key = f"coverage:{fingerprint([repr(catalog.tables), references, traffic])}"
    found: list[CoverageGap] | None = cache.get(key)
    if found is None:
        gaps = coverage_gaps(catalog, references, (sql for _, sql in traffic))
        latest = _latest_traces(catalog, gaps, traffic)
        found = [
            CoverageGap(
                table=gap.table,
                column=gap.column or None,
                traces=gap.queries,
                latest_trace=latest[gap.table, gap.column],
            )
            for gap in gaps
        ]
        cache.set(key, found)
    return found


def _latest_traces(
    catalog: Catalog, gaps: Sequence[Gap], traffic: Sequence[tuple[int, str]]
) -> dict[tuple[str, str], int]:
    wanted, tried = {(gap.table, gap.column) for gap in gaps}, set()
    latest: dict[tuple[str, str], int] = {}
    for trace, sql in traffic:
        if wanted and sql not in tried:
            tried.add(sql)
            read = columns_read(sql, catalog)
            places = wanted & {(table, name) for table in read for name in ("", *read[table])}
            latest |= dict.fromkeys(places, trace)
            wanted -= places
    return latest
