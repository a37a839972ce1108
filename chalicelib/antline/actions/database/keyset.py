"""A window's rows in pages, each of which begins after the last row of the one before.

No cursor or transaction is open between pages, so the handler is free to change the table.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from msgspec import convert, to_builtins

from antline.actions.database import verbatim
from antline.actions.database.bounds import bounds, untyped
from antline.actions.database.tables import find_table, spelt, untyped_table
from antline.errors import Invalid
from antline.spec.parts import Source
from antline.text import suggest

Position = list[list[Any]]
"""A row's place in the order, as JSON: the name, the type and the value of each column."""

ROW_VALUES = {"postgresql", "sqlite"}
"""These take `(a, b) > (1, 2)`, and seek to it in an index."""

_TYPES = {t.__name__: t for t in (datetime, date, time, timedelta, Decimal, UUID, bytes)}


class Page(NamedTuple):
    rows: list[dict[str, Any]]
    next: Position | None
    """What the next page comes after, if there is one."""


class Keyset:
    def __init__(
        self, connection: sa.Connection, source: Source, window: tuple[int, int], zone: ZoneInfo
    ) -> None:
        self._connection = connection.execution_options(isolation_level="AUTOCOMMIT")
        self._source = source
        table, self.order, self._nullable = _describe(connection, source)
        self._as_dicts = _dict_maker([column.name for column in table.c])
        self._columns = [table.c[name] for name in self.order]
        by = self._columns[0]
        # In SQLite, an imported table often has empty text for a missing time.
        has_time = by != "" if connection.dialect.name == "sqlite" else by.is_not(None)
        sample = connection.scalar(sa.select(by).where(has_time).limit(1))
        self._is_empty = sample is None
        if self._is_empty:
            return
        low, high, exact = bounds(by, sample, window, zone, source.epoch_ms, connection)
        # One row more than a page tells whether another follows.
        rows = sa.select(table).order_by(*self._columns).limit(source.batch + 1)
        rows = rows.where(by < untyped(high), sa.true() if exact is None else exact)
        if source.where:
            rows = rows.where(sa.text(f"({verbatim(source.where.rstrip('; '))}\n)"))
        self._first = rows.where(by >= untyped(low))
        self._later = rows.where(self._after())

    def page(self, after: Position | None) -> Page:
        if self._is_empty:
            return Page([], None)
        values = {
            f"after_{i}": convert(value, _TYPES[kind]) if kind in _TYPES else value
            for i, (_, kind, value) in enumerate(after or ())
        }
        with self._connection.execute(self._later if after else self._first, values) as result:
            rows = self._as_dicts(result.cursor.fetchall())  # Without making a Row of each.
        if len(rows) <= self._source.batch:
            return Page(rows, None)
        following, last = self._position(rows.pop()), self._position(rows[-1])
        if following == last or self._has_null_keys():
            raise Invalid(
                f"Rows of {self._source.table} would be missed: {', '.join(self.order)} do not "
                "tell them apart. Set `key` to columns that are unique and never null."
            )
        return Page(rows, last)

    def _after(self) -> sa.ColumnElement[bool]:
        columns = self._columns
        values = [
            sa.bindparam(f"after_{i}", type_=sa.types.NullType()) for i in range(len(columns))
        ]
        if self._connection.dialect.name in ROW_VALUES:
            return sa.tuple_(*columns) > sa.tuple_(*values)
        later: sa.ColumnElement[bool] = columns[-1] > values[-1]
        for column, value in zip(columns[-2::-1], values[-2::-1], strict=True):
            later = sa.and_(column >= value, sa.or_(column > value, later))
        return later

    def _position(self, row: dict[str, Any]) -> Position:
        return [
            [name, type(row[name]).__name__, to_builtins(row[name], enc_hook=str)]
            for name in self.order
        ]

    def _has_null_keys(self) -> bool:
        """A null is neither before nor after a page's end. It is looked for once."""
        nulls = [column.is_(None) for column in self._columns if column.name in self._nullable]
        self._nullable = ()
        if not nulls:
            return False
        query = self._first.where(sa.or_(*nulls)).order_by(None).limit(1)
        return self._connection.execute(query).first() is not None


def _dict_maker(names: Sequence[str]) -> Callable[[Sequence[Any]], list[dict[str, Any]]]:
    """A dict display is twice as quick as `dict(zip(...))`. The code holds numbers, not names."""
    keys = {f"key{i}": str(name) for i, name in enumerate(names)}
    display = ", ".join(f"{key}: row[{i}]" for i, key in enumerate(keys))
    return eval(f"lambda rows: [{{{display}}} for row in rows]", keys)  # type: ignore[no-any-return]


def _describe(
    connection: sa.Connection, source: Source
) -> tuple[sa.TableClause, list[str], Sequence[str]]:
    """The table, the columns that order its rows, and those of them that may be null."""
    inspector = sa.inspect(connection)
    name, schema, exists = target = find_table(connection, source.table)
    if not exists:
        hint = suggest(name, inspector.get_table_names(schema)) or " Create it, or correct `table`."
        raise Invalid(f"{source.connection} has no table {source.table}.{hint}")
    nullable = {each["name"]: each["nullable"] for each in inspector.get_columns(name, schema)}

    def column(written: str) -> str:
        if found := spelt(written.strip().strip('"`[]'), nullable):
            return found
        hint = suggest(written, nullable) or f" It has {', '.join(nullable)}."
        raise Invalid(f"{source.table} has no column {written.strip()}.{hint}")

    by = column(source.by)
    if source.key:
        key = [column(each) for each in source.key.split(",")]
    else:
        key = inspector.get_pk_constraint(name, schema)["constrained_columns"]
    if not key and source.epoch is None:
        raise Invalid(
            f"{source.table} has no primary key to order rows of equal time. "
            "Set `key` to a unique column, or to several joined by commas."
        )
    doubtful = [each for each in key if source.key and each != by and nullable[each]]
    return untyped_table(connection, target, nullable), [*dict.fromkeys([by, *key])], doubtful
