"""Listings, a page at a time. A page is bounded in what it holds and in what it reads."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, TypeVar

from msgspec import json
from typing_extensions import TypedDict

from antline.backends.ports import FIRST, LAST, Item
from antline.errors import Invalid
from antline.ledger import Draft
from antline.text import key_part

View = TypeVar("View")

LIMIT, MAX_LIMIT = 100, 1_000
MAX_READ = 10_000
MAX_BYTES = 1_500_000
"""Escaped twice on its way through Lambda, this still fits the 6 MB of a reply."""


class Page(TypedDict, Generic[View]):
    """A page may be short, or even empty: go on until `next` is null."""

    items: list[View]
    next: str | None


Rows = Iterable[tuple[str, View | None]]
"""Each has the cursor that resumes after it, and no view if a filter left it out."""


def whole(rows: Rows[View]) -> Iterator[View]:
    return (view for _, view in rows if view is not None)


def cut(rows: Rows[View], limit: int, reads: int = MAX_READ) -> Page[View]:
    if not 1 <= limit <= MAX_LIMIT:
        raise Invalid(f"The limit is {limit}. Give 1 to {MAX_LIMIT:,}.")
    views: list[View] = []
    cursor, size = None, 0
    for read, (position, view) in enumerate(rows):
        if len(views) == limit or read == reads or size > MAX_BYTES:
            return Page(items=views, next=cursor)
        cursor = position
        if view is not None:
            views.append(view)
            size += len(json.encode(view))
    return Page(items=views, next=None)


def among(views: Mapping[str, View], cursor: str | None, limit: int) -> Page[View]:
    """A page of a collection that is small enough to have been read whole."""
    return cut(((key, views[key]) for key in sorted(views) if key > (cursor or "")), limit)


def after(
    draft: Draft, partition: str, cursor: str | None, *, reverse: bool = False
) -> Iterator[Item]:
    """The items of a partition that follow a cursor."""
    edge = key_part(cursor)
    low, high = (FIRST, edge or LAST) if reverse else (edge or FIRST, LAST)
    items = draft.scan(partition, low, high, reverse=reverse, page=LIMIT + 1)
    return (item for item in items if item.sort != edge)
