"""Quiet hours: the times of day at which a job starts no work."""

import re
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.timing.instants import DAY, HOUR, MINUTE, tidy
from antline.timing.offsets import span_at

MAX_PERIODS = 48

_CLOCK = r"([0-9]{1,2}):([0-9]{2})(?::00)?"
_EXAMPLE = "Write periods on the 24-hour clock, as in 22:00-06:00,12:00-13:00."
_ALL_DAY = "the quiet periods cover the whole day. Leave some time open, or pause the job."


@dataclass(frozen=True, slots=True)
class Quiet:
    periods: tuple[tuple[int, int], ...]  # [start, end) after midnight; it may wrap.

    @classmethod
    def parse(cls, text: str) -> Self:
        pieces = [piece.strip() for piece in re.split("[,;]", tidy(text)) if piece.strip()]
        if not 0 < len(pieces) <= MAX_PERIODS:
            raise Invalid(f"there must be 1 to {MAX_PERIODS} quiet periods. {_EXAMPLE}")
        quiet = cls(tuple(map(_period, pieces)))
        if all(quiet._left(end) for _, end in quiet.periods):
            raise Invalid(_ALL_DAY)
        return quiet

    def __str__(self) -> str:
        return ",".join(
            "-".join(f"{ms // HOUR:02}:{ms // MINUTE % 60:02}" for ms in period)
            for period in self.periods
        )

    def until(self, t: int, zone: ZoneInfo) -> int | None:
        """When the zone's clocks next read a time that is not quiet; None if they do at t."""
        end = t
        while True:
            span = span_at(end, zone)
            left = self._left(end + span.offset)
            if not left:
                return end if end > t else None
            end = min(end + left, span.end)  # A clock change may jump out of the period.

    def _left(self, wall: int) -> int:
        """What remains of a period that holds this wall time, or 0."""
        for start, end in self.periods:
            if (wall - start) % DAY < (end - start) % DAY:
                return (end - wall) % DAY
        return 0


def _period(text: str) -> tuple[int, int]:
    match = re.fullmatch(f"{_CLOCK} ?[-~] ?{_CLOCK}", text)
    if not match:
        raise Invalid(f"{text[:40]!r} is not a quiet period. {_EXAMPLE}")
    start, end = _clock(*match.group(1, 2)), _clock(*match.group(3, 4))
    if end - start == DAY:
        raise Invalid(_ALL_DAY)
    if (end - start) % DAY == 0:
        raise Invalid(f"the quiet period {text} starts when it ends. Give it a different end.")
    return start % DAY, end % DAY


def _clock(hour: str, minute: str) -> int:
    ms = int(hour) * HOUR + int(minute) * MINUTE
    if int(minute) > 59 or ms > DAY:
        raise Invalid(f"{hour}:{minute} is not a time of day. {_EXAMPLE}")
    return ms
