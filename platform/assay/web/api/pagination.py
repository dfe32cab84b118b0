"""Cursor pagination. A cursor is the last item's key, so new rows never shift a page."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from pydantic import Field

from assay.core import limits
from assay.core.errors import InvalidInput
from assay.schemas.base import Page, Request

M = TypeVar("M", bound=Model)
T = TypeVar("T")


class Paging(Request):
    cursor: str = Field(default="", description="The `next` of the page before.")
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)

    def newest_first(self, rows: QuerySet[M], present: Callable[[M], T]) -> Page[T]:
        if self.cursor:
            if not (self.cursor.isascii() and self.cursor.isdigit() and len(self.cursor) < 19):
                raise InvalidInput("That cursor is not one that this list gave.")
            rows = rows.filter(pk__lt=int(self.cursor))
        found = list(rows.order_by("-pk")[: self.limit + 1])
        return self._page([(str(row.pk), row) for row in found], present)

    def in_order(self, items: Mapping[str, Any], present: Callable[[Any], T]) -> Page[T]:
        if self.cursor and self.cursor not in items:
            raise InvalidInput("That cursor's item is not in the list. Start from the first page.")
        start = list(items).index(self.cursor) + 1 if self.cursor else 0
        return self._page(list(items.items())[start : start + self.limit + 1], present)

    def _page(self, found: list[tuple[str, Any]], present: Callable[[Any], T]) -> Page[T]:
        shown = found[: self.limit]
        following = shown[-1][0] if len(found) > self.limit else None
        return Page(results=[present(item) for _, item in shown], next=following)


def matching(rows: QuerySet[M], **lookups: Any) -> QuerySet[M]:
    """Filters by the lookups that were given."""
    return rows.filter(**{name: value for name, value in lookups.items() if value is not None})
