"""A zone's time line, cut at its clock changes, so that each piece is plain arithmetic."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from antline.timing.instants import DAY, clock_change, utc_offset

# zoneinfo does not list its changes, so they are found by probing, a block at a time.
# No zone has changed its clocks twice between two probes.
_PROBE = 2 * DAY
_BLOCK = 64 * _PROBE


class Span(NamedTuple):
    """[start, end), in which the wall clock reads the instant plus `offset`."""

    start: int
    end: int
    offset: int
    gap: int  # How much wall time the clocks skipped at `start`.
    fresh: int  # Before this instant, the clocks show readings for the second time.


def span_at(t: int, zone: ZoneInfo) -> Span:
    for span in _block(t // _BLOCK, zone):
        if t < span.end:
            break
    return span


def spans(low: int, high: int, zone: ZoneInfo, backwards: bool = False) -> Iterator[Span]:
    """The spans that hold any of [low, high), in order."""
    while low < high:
        span = span_at(high - 1 if backwards else low, zone)
        yield span
        low, high = (low, span.start) if backwards else (span.end, high)


@lru_cache(maxsize=4096)
def _block(number: int, zone: ZoneInfo) -> tuple[Span, ...]:
    start, end = number * _BLOCK, (number + 1) * _BLOCK
    # From one probe earlier, as a repeated hour may reach into the block.
    found = [Span(start, end, utc_offset(start - _PROBE, zone), 0, start)]
    for probe in range(start, end + 1, _PROBE):
        offset = utc_offset(probe, zone)
        if shift := offset - found[-1].offset:
            at = clock_change(probe - _PROBE, probe, zone)
            found[-1] = found[-1]._replace(end=at)
            gap = max(shift, 0) if at >= start else 0
            found.append(Span(max(at, start), end, offset, gap, max(at, at - shift, start)))
    return tuple(span for span in found if span.start < span.end)
