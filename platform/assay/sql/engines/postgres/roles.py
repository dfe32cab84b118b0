"""Takes on an end user's role and settings, and makes sure that PostgreSQL's policies then hold."""

from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Identifier, Literal

from assay.sql.engines.base import DatabaseRole
from assay.sql.errors import QueryRefused

# A table's owner, a superuser and a role with BYPASSRLS pass every policy by, without a word.
_COVER = """
    SELECT count(*) FILTER (WHERE relrowsecurity),
        min(relname::text) FILTER (
            WHERE NOT row_security_active(oid) AND has_any_column_privilege(oid, 'SELECT'))
    FROM pg_class WHERE relrowsecurity OR oid IN (SELECT polrelid FROM pg_policy)
"""
_STATE = """
    SELECT current_user::text, current_schemas(false)::text,
        ARRAY(SELECT current_setting(name, true) FROM unnest(%s::text[]) AS name)
"""


def assume(db: psycopg.Connection[Any], wanted: DatabaseRole) -> tuple[Any, ...]:
    """Lasts until the next rollback. Returns the state, which the query must leave as it is."""
    _, schemas, _ = state(db, DatabaseRole())
    # SET rather than set_config, which a careful warehouse lets no role call.
    steps: list[Composable] = [SQL("SET LOCAL row_security = on")]
    for name, value in wanted.settings:
        steps.append(SQL("SET LOCAL {} = {}").format(Identifier(name), Literal(value)))
    if wanted.name:
        steps.append(SQL("SET LOCAL ROLE {}").format(Identifier(wanted.name)))
    try:
        db.execute(SQL("; ").join(steps))
    except (psycopg.errors.InsufficientPrivilege, psycopg.DataError, psycopg.ProgrammingError) as e:
        raise _refusal(f"PostgreSQL says: {e.diag.message_primary}") from None
    role, visible_schemas, _ = assumed = state(db, wanted)
    if wanted.name not in ("", role):  # It takes "none" for no role, and shortens a long name.
        raise _refusal(f"there is no role '{wanted.name[:70]}'")
    if visible_schemas != schemas:  # A name would mean another table than the guard took it for.
        raise _refusal(f"the role '{role}' needs USAGE on every schema of the search path")
    ((protected, uncovered),) = db.execute(_COVER).fetchall()
    if uncovered:
        raise _refusal(
            f"the policies of '{uncovered}' do not bind the role '{role}'. Its row security is "
            "off, or the role owns it, is a superuser or has BYPASSRLS"
        )
    if not protected:
        raise _refusal("no table in the warehouse has row security enabled")
    return assumed


def state(db: psycopg.Connection[Any], role: DatabaseRole) -> tuple[Any, ...]:
    (row,) = db.execute(_STATE, [[name for name, _ in role.settings]]).fetchall()
    return tuple(row)


def _refusal(cause: str) -> QueryRefused:
    return QueryRefused(f"Native row policies cannot be applied: {cause}.", code="invalid_rule")
