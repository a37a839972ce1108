"""Lengths of time: elapsed ones, and calendar ones that follow a zone's clocks."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Self
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.timing.instants import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    from_wall,
    local,
    parse_time,
    start_of_day,
    tidy,
)

LONGEST = 100 * 366 * DAY

_UNITS = {
    name: unit
    for names, unit in {
        "ms msec msecs millisecond milliseconds 毫秒": ("elapsed", 1),
        "s sec secs second seconds 秒": ("elapsed", SECOND),
        "m min mins minute minutes 分 分钟": ("elapsed", MINUTE),
        "h hr hrs hour hours 小时": ("elapsed", HOUR),
        "d day days 天": ("days", 1),
        "w wk wks week weeks 周": ("days", 7),
        "mo mos month months 个月": ("months", 1),
        "y yr yrs year years 年": ("months", 12),
    }.items()
    for name in names.split()
}
_TERM = r"([0-9]+(?:\.[0-9]+)?) ?([^\W\d_]+),? ?"
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_FORMS = "Write it as 500ms, 30s, 5m, 2h, 1d, 1w, 1mo or a sum such as 1h30m."


@dataclass(frozen=True, slots=True)
class Duration:
    """Calendar months and days, and then elapsed milliseconds. So 1d is not 24h."""

    months: int = 0
    days: int = 0
    elapsed: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        plain = tidy(text)
        shown = repr(plain[:60])
        if plain == "0":
            return cls()
        if re.fullmatch(r"[0-9.]{1,20}", plain):
            raise Invalid(f"{shown} has no unit. Write {plain}s, {plain}m, {plain}h or {plain}d.")
        if plain.startswith("-"):
            raise Invalid(f"{shown} is negative. Write a length of time without a sign.")
        if len(plain) > 100 or not re.fullmatch(f"(?:{_TERM})+", plain):
            raise Invalid(f"{shown} is not a duration. {_FORMS}")
        terms = re.findall(_TERM, plain)
        totals = {"months": 0, "days": 0, "elapsed": 0}
        for number, name in terms:
            if name == "M" and not any(other in ("H", "S") for _, other in terms):
                raise Invalid(
                    f"{shown} is ambiguous. Write {number}m for minutes or {number}mo for months."
                )
            if name.lower() not in _UNITS:
                raise Invalid(f"{shown} has the unknown unit {name!r}. {_FORMS}")
            kind, size = _UNITS[name.lower()]
            amount = Decimal(number) * size
            if amount != int(amount):
                raise Invalid(f"{shown} does not come out even. Use whole units, as in 1d12h.")
            totals[kind] += int(amount)
        duration = cls(**totals)
        if duration.ms > LONGEST:
            raise Invalid(f"{shown} is too long. Use at most 100 years.")
        return duration

    def __str__(self) -> str:
        days = (self.days, "d") if self.days % 7 else (self.days // 7, "w")
        terms = [(self.months, "mo"), days, *_split(self.elapsed, _CLOCK_UNITS)]
        return "".join(f"{number}{unit}" for number, unit in terms if number) or "0s"

    @property
    def ms(self) -> int:
        """The nominal length: a day counts as 24 hours and a month as 30 days."""
        return (self.months * 30 + self.days) * DAY + self.elapsed

    def add(self, t: int, zone: ZoneInfo, times: int = 1) -> int:
        """t + times x this length. A day that the month lacks becomes its last."""
        if times and (self.months or self.days):
            t = _add_dates(t, zone, self.months * times, self.days * times)
        return t + self.elapsed * times


@lru_cache(maxsize=8192)  # It is slow, and many jobs ask for the same few edges.
def _add_dates(t: int, zone: ZoneInfo, months: int, days: int) -> int:
    wall = local(t, zone).replace(tzinfo=None)
    # Where a clock change swallows midnight, whole days must not drift to 01:00.
    if wall.hour and t == start_of_day(wall, zone):
        wall = datetime.combine(wall, time())
    return from_wall(add_months(wall, months) + timedelta(days=days), zone)


def add_months(wall: datetime, months: int) -> datetime:
    if not months:
        return wall
    year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
    return wall.replace(year, month + 1, min(wall.day, monthrange(year, month + 1)[1]))


_CLOCK_UNITS = {"h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}


def _split(ms: int, units: dict[str, int]) -> list[tuple[int, str]]:
    terms = []
    for unit, size in units.items():
        number, ms = divmod(ms, size)
        terms.append((number, unit))
    return terms


def spoken(ms: int) -> str:
    """A length of time to two units, for people: 2h 5m, 3s, 120ms."""
    if ms < 0:
        return f"-{spoken(-ms)}"
    if ms < SECOND:
        return f"{ms}ms" if ms else "0s"
    terms = _split(ms, {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND})
    first = next(index for index, (number, _) in enumerate(terms) if number)
    return " ".join(f"{number}{unit}" for number, unit in terms[first : first + 2] if number)


def parse_moment(text: str, zone: ZoneInfo, now: int) -> int:
    """A time; now; the start of yesterday, today or tomorrow; or from now: 2h, in 2h, -2h."""
    plain = tidy(text)
    if plain.lower() == "now":
        return now
    if (days := _NEAR_DAYS.get(plain.lower())) is not None:
        return start_of_day(local(now, zone).date() + timedelta(days), zone)
    if re.match(r"\d{4}(?:[-/.年]\d|\d{4}(?:t|\b))|\d\d?[-/.]\d\d?[-/.]", plain, re.IGNORECASE):
        return parse_time(plain, zone)
    if back := re.fullmatch(r"(?:now ?)?- ?(\d.*)|(\d.*) ago", plain, re.IGNORECASE):
        return Duration.parse(back[1] or back[2]).add(now, zone, -1)
    if ahead := re.fullmatch(r"(?:(?:now ?)?\+ ?|in )?(\d[^:]*)", plain, re.IGNORECASE):
        return Duration.parse(ahead[1]).add(now, zone)
    raise Invalid(
        f"{plain[:60]!r} is not a time. Write it as 2027-03-01 09:00, now, today, in 2h or 2h ago."
    )
