"""Which rows lie in a window, for each way in which a column can hold a time.

Neighbouring windows get the same bound from the same instant, and bounds never go backwards, so
every row lies in exactly one.
"""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, and_, case, func, literal
from sqlalchemy.types import NullType

from antline.errors import Invalid
from antline.timing.instants import DAY, HOUR, clock_change, date_of, from_iso, instant, local

SNOWFLAKE_SHIFT = 22
BEHIND, AHEAD = 12 * HOUR, 14 * HOUR
"""The furthest that any clock is from UTC."""

_LARGEST_ID = 2**63 - 1


class Bounds(NamedTuple):
    low: object
    high: object
    exact: ColumnElement[bool] | None = None
    """Where the range, which is there for the index, is wider than the window."""


def bounds(
    by: ColumnElement[Any],
    sample: object,
    window: tuple[int, int],
    zone: ZoneInfo,
    epoch: int | None,
    connection: Connection,
) -> Bounds:
    """A value from the column tells its kind: in SQLite, the declared type does not."""
    start, end = window
    if epoch is not None:
        if not isinstance(sample, int):
            raise Invalid(f"With `epoch`, {by.name} must hold whole numbers. Remove `epoch`.")
        return Bounds(_snowflake(start - epoch), _snowflake(end - epoch))
    if isinstance(sample, datetime) and sample.tzinfo:
        return Bounds(local(start, zone).astimezone(UTC), local(end, zone).astimezone(UTC))
    if isinstance(sample, datetime):
        return Bounds(_wall(start, zone), _wall(end, zone))
    if isinstance(sample, date):
        return Bounds(_next_date(_wall(start, zone)), _next_date(_wall(end, zone)))
    is_iso = isinstance(sample, str) and re.match(r"\d{4}-\d\d-\d\d($|[ T]\d\d:\d\d)", sample)
    if is_iso and connection.dialect.name == "sqlite":
        return _text(by, start, end, zone, connection)
    raise Invalid(
        f"{by.name} holds values such as {repr(sample)[:40]}, and `by` needs a timestamp, a "
        "date, or in SQLite text such as 2027-03-01 09:00:00. For a snowflake id, add `epoch`."
    )


def untyped(value: object) -> ColumnElement[Any]:
    """A parameter that reaches the driver as it is."""
    return literal(value, NullType())


def _snowflake(milliseconds: int) -> int:
    return min(max(milliseconds, 0) << SNOWFLAKE_SHIFT, _LARGEST_ID)


def _wall(t: int, zone: ZoneInfo) -> datetime:
    """The earliest reading of the clock from `t` on.

    So a repeated hour belongs to its second pass, by when the rows of both have been written.
    """
    reading = local(t, zone)
    if (again := instant(reading.replace(fold=1))) > t:
        reading = local(clock_change(t, again, zone), zone)
    return reading.replace(tzinfo=None, fold=0)


def _next_date(wall: datetime) -> date:
    """A date stands for its midnight."""
    return wall.date() + timedelta(days=wall.time() != time.min)


def _text(
    by: ColumnElement[Any], start: int, end: int, zone: ZoneInfo, connection: Connection
) -> Bounds:
    """Each row may have a `T` or a space, any precision, and any offset or none."""
    driver: Any = connection.connection.driver_connection
    driver.create_function("antline_instant", 1, from_iso, deterministic=True)
    moment, wall = func.antline_instant(by), func.replace(by, "T", " ")
    exact = case(
        (and_(by >= _day_after(start + AHEAD), by < _day(end - BEHIND)), True),  # In any zone.
        (func.substr(by, 17).bool_op("glob")("*[-+Z]*"), moment.between(start, end - 1)),
        else_=and_(wall >= _shortest(_wall(start, zone)), wall < _shortest(_wall(end, zone))),
    )
    return Bounds(_day(start - BEHIND), _day_after(end + AHEAD), exact)


def _day(t: int) -> str:
    return date_of(t // DAY).isoformat()


def _day_after(t: int) -> str:
    return _day(t + DAY)


def _shortest(wall: datetime) -> str:
    """Without its trailing zeros, a time sorts no later than any other spelling of itself."""
    return f"{wall.date()} {wall.time().isoformat('milliseconds').rstrip('0:.')}".rstrip()
