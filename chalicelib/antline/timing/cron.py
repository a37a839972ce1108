"""A cron expression as a grid in a time zone."""

from collections.abc import Iterator, Sequence
from datetime import date
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.timing import fields
from antline.timing.instants import DAY, YEARS, date_of, day_of
from antline.timing.offsets import spans

# Slots at midnight + times.nth(n), for n from the first number up to the second.
Run = tuple[int, int, int]

_CYCLE = range(2001, 2029)  # Every date falls on every weekday in these years.


class Cron:
    """Built from six fields, seconds first. Unix cron's rules hold unless told otherwise."""

    def __init__(
        self,
        words: Sequence[str],
        zone: ZoneInfo,
        weekdays: fields.Field = fields.WEEKDAYS,
        years: str = "*",
    ) -> None:
        second, minute, hour, day, month, weekday = words
        day, weekday = ("*" if word == "?" else word for word in (day, weekday))
        self.zone = zone
        self.times = fields.Times(
            seconds=fields.values(second, fields.SECONDS),
            minutes=fields.values(minute, fields.MINUTES),
            hours=fields.values(hour, fields.HOURS),
        )
        self.days = fields.month_days(day)
        self.months = fields.values(month, fields.MONTHS)
        self.weekdays = fields.week_days(weekday, weekdays)
        self.years: Sequence[int] = (
            YEARS if years == "*" else fields.values(years, fields.AWS_YEARS)
        )
        # Both rules look at the first character and not at the values, as Vixie cron does.
        self.either_day = not day.startswith("*") and not weekday.startswith("*")
        self.fixed = not minute.startswith("*") and not hour.startswith("*")

        days = _days_of(self.years)
        self._earliest, self._latest = (days.start - 1) * DAY, (days.stop + 1) * DAY
        if not any(map(self._falls_on, _days_of(_CYCLE) if years == "*" else days)):
            raise Invalid(
                f"the date never comes: no day fits day of month {day}, month {month} and day of"
                f" week {weekday}. Choose a day that exists; L is a month's last."
            )

    def after(self, t: int) -> int | None:
        for midnight, first, _ in self.runs(t + 1, self._latest):
            return midnight + self.times.nth(first)
        return None

    def before(self, t: int) -> int | None:
        for midnight, _, stop in self.runs(self._earliest, t + 1, backwards=True):
            return midnight + self.times.nth(stop - 1)
        return None

    def count(self, low: int, high: int) -> int:
        return sum(stop - first for _, first, stop in self.runs(low, high))

    def runs(self, low: int, high: int, backwards: bool = False) -> Iterator[Run]:
        """The slots in [low, high), a day's worth at a time."""
        low, high = max(low, self._earliest), min(high, self._latest)
        for span in spans(low, high, self.zone, backwards):
            start = max(low, span.fresh if self.fixed else span.start)
            owed = []
            if self.fixed and span.gap and span.start >= low:
                # Times in the gap, and the time at its end, come down to one slot.
                start += 1
                if any(self._at_offset(span.start - span.gap, start, span.offset)):
                    owed = [(span.start - self.times.nth(0), 0, 1)]
            if not backwards:
                yield from owed
            yield from self._at_offset(start, min(high, span.end), span.offset, backwards)
            if backwards:
                yield from owed

    def _at_offset(
        self, low: int, high: int, offset: int, backwards: bool = False
    ) -> Iterator[Run]:
        days = range((low + offset) // DAY, (high + offset) // DAY + 1)
        for day in filter(self._falls_on, reversed(days) if backwards else days):
            midnight = day * DAY - offset
            first, stop = self.times.before(low - midnight), self.times.before(high - midnight)
            if first < stop:
                yield midnight, first, stop

    def _falls_on(self, number: int) -> bool:
        day = date_of(number)
        if day.month not in self.months or day.year not in self.years:
            return False
        if self.either_day:
            return day in self.days or day in self.weekdays
        return day in self.days and day in self.weekdays


def _days_of(years: Sequence[int]) -> range:
    return range(day_of(date(years[0], 1, 1)), day_of(date(years[-1] + 1, 1, 1)))
