"""The fields of a cron expression, and the times of day and dates that they pick."""

import re
from bisect import bisect_left
from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from antline.errors import Invalid
from antline.text import suggest
from antline.timing.instants import DAY, HOUR, MINUTE, SECOND

# Not the calendar module's names, which follow the machine's locale.
WEEKDAY_NAMES = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
LAST = 0  # As a day of the month or as the nth weekday: the last one.


class Field(NamedTuple):
    name: str
    low: int
    high: int
    advice: str
    names: tuple[str, ...] = ()
    alias: int | None = None  # Another number for `low`.


SECONDS = Field("second", 0, 59, "Use 0-59.")
MINUTES = Field("minute", 0, 59, "Use 0-59.")
HOURS = Field("hour", 0, 23, "Use 0-23; midnight is 0.")
DAYS = Field("day of month", 1, 31, "Use 1-31, L for the last day or 15W for the nearest weekday.")
MONTHS = Field("month", 1, 12, "Use 1-12 or JAN-DEC.", MONTH_NAMES)
WEEKDAYS = Field("day of week", 0, 6, "Use SUN-SAT or 0-7; 0 and 7 are Sunday.", WEEKDAY_NAMES, 7)
AWS_WEEKDAYS = Field("day of week", 1, 7, "Use SUN-SAT or 1-7; here 1 is Sunday.", WEEKDAY_NAMES)
AWS_YEARS = Field("year", 1970, 2199, "Use 1970-2199, or * for every year.")


@lru_cache(maxsize=1024)
def values(text: str, field: Field) -> tuple[int, ...]:
    """The numbers that a list of values, ranges and steps stands for, in order."""
    return tuple(sorted({number for term in text.split(",") for number in _term(term, field)}))


def _term(term: str, field: Field) -> list[int]:
    if re.fullmatch(r"([HR](\(.*\))?|\d*~\d*)(/\d+)?", term):
        raise Invalid(
            f"the random value {term} is not supported."
            f" Choose a fixed {field.name}, and spread jobs out with `jitter`."
        )
    match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]{1,9}))?", term)
    if not match:
        raise Invalid(
            f"{field.name} {term[:30]!r} cannot be read. Write *, a value, a range a-b"
            f" or a step */n, joined by commas. {field.advice}"
        )
    period = field.high - field.low + 1
    step = int(match[3] or 1)
    if step == 0:
        raise Invalid(f"step 0 is not allowed in the {field.name} field. Use 1 or more.")
    if step > period:
        raise Invalid(
            f"step {step} is too long for the {field.name} field, which starts again after"
            f" {period}. Use an interval instead, such as `every 90m` or `every 45d`."
        )
    first = _value(match[1], field) if match[1] else field.low
    if match[2]:
        last = _value(match[2], field)
    else:
        last = first if match[1] and not match[3] else field.high
    if last < first:
        if field is AWS_YEARS:
            raise Invalid(f"the years {term} are in reverse order. Write {last}-{first}.")
        last += period
    return [(number - field.low) % period + field.low for number in range(first, last + 1, step)]


def _value(word: str, field: Field) -> int:
    if re.fullmatch(r"[0-9]{1,9}", word):
        if not field.low <= int(word) <= (field.alias or field.high):
            raise Invalid(f"{field.name} {word} is out of range. {field.advice}")
        return int(word)
    for number, name in enumerate(field.names, field.low):
        if len(word) >= 3 and name.upper().startswith(word):
            return number
    nearest = suggest(word[:3], [name[:3].upper() for name in field.names])
    raise Invalid(f"{word[:30]!r} is not a valid {field.name}.{nearest} {field.advice}")


@dataclass(frozen=True, slots=True)
class Times:
    """Times of day, numbered from 0, so that finding or counting them takes no walk."""

    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]

    def before(self, ms: int) -> int:
        """How many come before this many milliseconds after midnight."""
        if ms <= 0:
            return 0
        per_minute = len(self.seconds)
        per_hour = len(self.minutes) * per_minute
        if ms >= DAY:
            return len(self.hours) * per_hour
        hour, minute = ms // HOUR, ms // MINUTE % 60
        count = bisect_left(self.hours, hour) * per_hour
        if hour in self.hours:
            count += bisect_left(self.minutes, minute) * per_minute
            if minute in self.minutes:
                count += bisect_left(self.seconds, ms % MINUTE / SECOND)
        return count

    def nth(self, n: int) -> int:
        n, second = divmod(n, len(self.seconds))
        hour, minute = divmod(n, len(self.minutes))
        return (
            self.hours[hour] * HOUR + self.minutes[minute] * MINUTE + self.seconds[second] * SECOND
        )


@dataclass(frozen=True, slots=True)
class MonthDays:
    plain: tuple[int, ...]
    from_end: tuple[int, ...]  # L is 0, L-3 is 3.
    nearest: tuple[int, ...]  # 15W is 15, LW is LAST.

    def __contains__(self, day: date) -> bool:
        if day.day in self.plain:
            return True
        if not self.from_end and not self.nearest:
            return False
        length = monthrange(day.year, day.month)[1]
        return length - day.day in self.from_end or any(
            day.day == _nearest_weekday(day.replace(day=wanted or length), length)
            for wanted in self.nearest
            if wanted <= length
        )


def _nearest_weekday(day: date, length: int) -> int:
    """The Monday to Friday that is nearest to the day, within its month."""
    if day.isoweekday() == 6:
        return day.day - 1 if day.day > 1 else day.day + 2
    if day.isoweekday() == 7:
        return day.day + 1 if day.day < length else day.day - 2
    return day.day


def month_days(text: str) -> MonthDays:
    plain, from_end, nearest = set[int](), set[int](), set[int]()
    for term in text.split(","):
        if match := re.fullmatch(r"L(?:-([0-9]{1,2}))?", term):
            from_end.add(int(match[1] or 0))
        elif match := re.fullmatch(r"(L|[0-9]+)W", term):
            nearest.add(LAST if match[1] == "L" else _value(match[1], DAYS))
        else:
            plain.update(values(term, DAYS))
    return MonthDays(tuple(sorted(plain)), tuple(sorted(from_end)), tuple(sorted(nearest)))


@dataclass(frozen=True, slots=True)
class WeekDays:
    """Sunday is 0, in whichever dialect they were written."""

    plain: tuple[int, ...]
    nth: tuple[tuple[int, int], ...]  # 1#2 is (1, 2), 5L is (5, LAST).

    def __contains__(self, day: date) -> bool:
        weekday = day.isoweekday() % 7
        return weekday in self.plain or any(
            n == (day.day + 6) // 7 if n else day.day + 7 > monthrange(day.year, day.month)[1]
            for wanted, n in self.nth
            if wanted == weekday
        )


def week_days(text: str, field: Field) -> WeekDays:
    plain, nth = set[int](), set[tuple[int, int]]()
    for term in text.split(","):
        if term == "L":
            if field is not AWS_WEEKDAYS:
                raise Invalid("day of week L needs a day. Write 5L for a month's last Friday.")
            plain.add(6)  # For EventBridge, the last day of the week.
        elif match := re.fullmatch(r"(\w+)(?:L|#(\w*))", term):
            if match[2] not in (None, "L", "1", "2", "3", "4", "5"):
                raise Invalid(f"a month has no weekday {term[:30]}. After # write 1 to 5.")
            n = LAST if match[2] in (None, "L") else int(match[2])
            nth.add(((_value(match[1], field) - field.low) % 7, n))
        else:
            plain.update(number - field.low for number in values(term, field))
    return WeekDays(tuple(sorted(plain)), tuple(sorted(nth)))
