"""Grids: sets of instants, which are a schedule's slots or the edges of a job's windows."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.timing.durations import Duration
from antline.timing.instants import DAY, start_of_day
from antline.timing.offsets import spans

_DEFAULT_ANCHOR = date(2001, 1, 1)  # A Monday, and the first of a month and of a year.
_MEAN_MONTH = 2_629_746_000


class Grid(Protocol):
    def after(self, t: int) -> int | None:
        """The first edge strictly after t."""

    def before(self, t: int) -> int | None:
        """The last edge at or before t."""

    def count(self, low: int, high: int) -> int:
        """The number of edges in [low, high)."""


class Interval:
    """Edges at anchor + n x length, for every integer n.

    Each is counted from the anchor, so a short month or a clock change shifts no later one.
    """

    def __init__(self, length: Duration, zone: ZoneInfo, anchor: int | None = None) -> None:
        if not length.ms:
            raise Invalid("the interval is zero. Use a length such as 30s or 5m.")
        self.length = length
        self.zone = zone
        self.anchor = start_of_day(_DEFAULT_ANCHOR, zone) if anchor is None else anchor
        # The distance between edges, or 0 where the calendar makes it vary.
        self.step = 0 if length.months or length.days else length.elapsed

    def after(self, t: int) -> int:
        if step := self.step:
            return t + step - (t - self.anchor) % step
        return self._around(t)[2]

    def before(self, t: int) -> int:
        if step := self.step:
            return t - (t - self.anchor) % step
        return self._around(t)[1]

    def count(self, low: int, high: int) -> int:
        if high <= low:
            return 0
        if step := self.step:
            return (high - 1 - self.anchor) // step - (low - 1 - self.anchor) // step
        edges = self._around(high - 1)[0] - self._around(low - 1)[0]
        if self.length == Duration(days=1):
            # A zone that crosses the date line skips a day, whose edge may fall on the next one.
            for span in spans(low, high, self.zone):
                if span.gap >= DAY and span.start >= low:
                    edges -= self._edge(self._around(span.start)[0] - 1) == span.start
        return edges

    def _edge(self, n: int) -> int:
        return self.length.add(self.anchor, self.zone, n)

    def _around(self, t: int) -> tuple[int, int, int]:
        """The last n whose edge is at or before t, that edge, and the next."""
        length = self.length
        n = (t - self.anchor) // (length.months * _MEAN_MONTH + length.days * DAY + length.elapsed)
        while (edge := self._edge(n)) > t:
            n -= 1
        while (following := self._edge(n + 1)) <= t:
            n, edge = n + 1, following
        return n, edge, following


@dataclass(frozen=True, slots=True)
class Once:
    at: int

    def after(self, t: int) -> int | None:
        return self.at if self.at > t else None

    def before(self, t: int) -> int | None:
        return self.at if self.at <= t else None

    def count(self, low: int, high: int) -> int:
        return int(low <= self.at < high)
