"""Tries the warehouse's own policies for every end user. It reports no row's value."""

from collections.abc import Iterator, Mapping

from assay.sql.engines import rules_of
from assay.sql.engines.base import NO_ROW_POLICIES
from assay.sql.errors import QueryError, QueryRefused
from assay.sql.guard.lineage import Lineage
from assay.sql.row_security.access import Access
from assay.sql.row_security.native import NativeMapping, require_policies_hold
from assay.sql.row_security.rules import Identity
from assay.sql.security_checks.rules import RuleCheck
from assay.sql.warehouse import Reader, Warehouse

_CLOSED_TO_THE_ROLE = "(insufficient privilege)"


def check_native(
    warehouse: Warehouse,
    native: NativeMapping,
    identities: Mapping[str, Identity],
    *,
    needs_every_row: bool = False,
) -> RuleCheck:
    """Raises WarehouseUnavailable, and nothing else."""
    if not rules_of(warehouse.dialect).has_row_policies:
        return RuleCheck(problems=[NO_ROW_POLICIES])
    names = warehouse.lineage.names
    counting = {
        table.label: f"SELECT COUNT(*) FROM {names.qualified(table)}"
        for table in names.catalog.tables
        if table.has_policies
    }
    check = RuleCheck(warnings=list(_gaps(warehouse.lineage)))
    if not identities:
        check.problems.append(f"There is no end user to try the mapping `{native}` for.")
    seen: list[dict[str, int]] = []
    failures: dict[str, list[str]] = {}
    for name, identity in identities.items():
        reader = warehouse.reader(Access(native=native, identity=identity))
        try:
            seen.append(dict(_counts(reader, counting)))
        except QueryError as error:
            failures.setdefault(error.message, []).append(name)
    for cause, users in failures.items():
        check.problems.append(f"The mapping `{native}` fails for {', '.join(users)}. {cause}")
    try:
        totals = dict(_counts(warehouse.reader(Access(native=native)), counting))
    except QueryError:
        (check.problems if needs_every_row else check.warnings).append(
            "The connection's role cannot read every row, as it could with BYPASSRLS. A query "
            "without an end user fails, and no answer can be checked for a leak."
        )
        return check
    for label, total in totals.items():
        if total and seen and not failures and all(each.get(label) == total for each in seen):
            check.warnings.append(f"The policies of '{label}' let every end user see every row.")
    return check


def _counts(reader: Reader, counting: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    with reader.snapshot() as run:
        run("SELECT 1")  # Tries the role, though no table has a policy.
        for label, sql in counting.items():
            try:
                yield label, run(sql).rows[0][0]
            except QueryError as error:
                if _CLOSED_TO_THE_ROLE not in error.message:
                    raise


def _gaps(lineage: Lineage) -> Iterator[str]:
    for table in lineage.names.catalog.tables:
        try:
            require_policies_hold(table, lineage)
        except QueryRefused as refusal:
            yield refusal.message
