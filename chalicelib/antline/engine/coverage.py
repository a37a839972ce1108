"""What became of each moment of a job's life.

Time from the origin to the live cursor has completed, but for what is leased or marked otherwise.
So success writes nothing here, and proof costs the same after a billion windows as after ten.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from antline.engine import keys
from antline.engine.desk import Desk
from antline.engine.records import FAILED, LIVE, SETTLED, Head, Mark, Span, Standing
from antline.ledger.draft import decode

Layer = Callable[[int, int], Iterator[Mark]]
"""Marks that tile the time between two moments."""


def watermark(head: Head) -> int | None:
    """The time up to which the job has no gap."""
    if head.live.cursor is None:
        return None
    starts = [head.live.cursor, *(mark.start for mark in _running(head)), *_gap_starts(head)]
    return max(head.origin, min(starts))


def has_gap_before(head: Head, time: int) -> bool:
    """Other than what is running."""
    return any(start < time for start in _gap_starts(head))


def survey(desk: Desk, low: int, high: int) -> Iterator[Mark]:
    """The standing of all the time from `low` up to `high`, in order."""
    layer: Layer = partial(_unmarked, desk.head)
    layer = partial(_overlay, partial(_marks, desk), layer)
    if strokes := _fixed(desk.head.strokes, low, high):
        layer = partial(_overlay, partial(_fixed, _flatten(strokes)), layer)
    return _overlay(partial(_fixed, _running(desk.head)), layer, low, high)


def paint(desk: Desk, span: Span, standing: Standing, reason: str = "") -> None:
    """Give a span a standing. It is written by `flush`, merged with its like."""
    head, (start, end) = desk.head, span
    low, high = head.marked or span
    is_marked = head.marked is not None and low < end and start < high
    if start >= end or (standing == "completed" and not is_marked and _is_live(head, start, end)):
        return
    head.marked = min(low, start), max(high, end)
    last = head.strokes[-1] if head.strokes else None
    if last and (last.end, last.standing, last.reason) == (start, standing, reason):
        last.end = end
    else:
        head.strokes.append(Mark(start, end, standing, reason))


def erase_from(desk: Desk, time: int) -> None:
    """Forget the marks from a time on."""
    if desk.head.marked:
        paint(desk, (max(time, desk.head.marked[0]), desk.head.marked[1]), "waiting")


def flush(desk: Desk) -> bool:
    """Write the strokes that fit. False if others stay in the head, which is then due at once."""
    head = desk.head
    while head.strokes and not _is_growing(head):
        if not _apply(desk, stroke := head.strokes[0]):
            return False
        del head.strokes[0]
        if stroke.standing in (*SETTLED, "waiting"):
            if head.first_gap is not None and stroke.start <= head.first_gap < stroke.end:
                find_first_gap(desk, stroke.end)
        elif stroke.end > head.origin:
            start = max(stroke.start, head.origin)
            head.first_gap = start if head.first_gap is None else min(start, head.first_gap)
    return True


def _is_growing(head: Head) -> bool:
    """A backfill's one stroke before the origin stays while a lease is about to lengthen it."""
    stroke = head.strokes[0]
    if len(head.strokes) > 1 or stroke.standing != "completed" or stroke.end > head.origin:
        return False
    firsts = (next(iter(lease.tasks.values()), None) for lease in head.leases.values())
    return any(span and span[0] == stroke.end for span in firsts)


def find_first_gap(desk: Desk, low: int) -> None:
    gaps = (mark for mark in _marks(desk, low, None) if mark.standing not in SETTLED)
    desk.head.first_gap = next((max(low, gap.start) for gap in gaps), None)


def _apply(desk: Desk, stroke: Mark) -> bool:
    """Replace what lies under a stroke, and say whether there was room for all of it."""
    draft, partition = desk.draft, keys.marks(desk.head.app, desk.head.name)
    whole = Mark(stroke.start, stroke.end, stroke.standing, stroke.reason)
    pieces, replaced = list[Mark](), list[Mark]()
    for old in _marks(desk, stroke.start - 1, stroke.end + 1):
        if not draft.fits(len(replaced) + 6):
            for mark in replaced:
                if mark.start >= stroke.start:
                    draft.delete((partition, keys.stamp(mark.end)))
            return False
        if (old.standing, old.reason) == (stroke.standing, stroke.reason):
            whole.start, whole.end = min(whole.start, old.start), max(whole.end, old.end)
        elif old.end == stroke.start or old.start == stroke.end:
            continue
        else:
            pieces.append(Mark(old.start, stroke.start, old.standing, old.reason))
            pieces.append(Mark(stroke.end, old.end, old.standing, old.reason))
            if old.standing in FAILED and stroke.standing in SETTLED:
                low, high = desk.head.mended or (stroke.start, stroke.end)
                desk.head.mended = min(low, stroke.start), max(high, stroke.end)
        replaced.append(old)
    if not draft.fits(len(replaced) + 4):
        return False
    is_default = stroke.standing == "completed" and _is_live(desk.head, whole.start, whole.end)
    if not is_default and stroke.standing != "waiting":
        pieces.append(whole)
    for mark in replaced:
        draft.delete((partition, keys.stamp(mark.end)))
    for mark in pieces:
        if mark.start < mark.end:
            draft.put((partition, keys.stamp(mark.end)), mark)
    return True


def _gap_starts(head: Head) -> list[int]:
    starts = [s.start for s in head.strokes if s.standing not in SETTLED and s.end > head.origin]
    return starts if head.first_gap is None else [head.first_gap, *starts]


def _is_live(head: Head, start: int, end: int) -> bool:
    return head.live.cursor is not None and head.origin <= start and end <= head.live.cursor


def _marks(desk: Desk, low: int, high: int | None) -> Iterator[Mark]:
    if desk.head.marked:
        for item in desk.draft.scan(keys.marks(desk.head.app, desk.head.name), keys.stamp(low + 1)):
            mark = decode(item, Mark)
            if high is not None and mark.start >= high:
                return
            yield mark


def _flatten(strokes: list[Mark]) -> list[Mark]:
    """What shows of strokes that were painted one over another, in order of time."""
    marks: list[Mark] = []
    for stroke in strokes:
        first = bisect_right(marks, stroke.start, key=lambda mark: mark.end)
        last = bisect_left(marks, stroke.end, key=lambda mark: mark.start)
        pieces = [stroke]
        if first < last:
            left, right = marks[first], marks[last - 1]
            pieces = [replace(left, end=stroke.start), stroke, replace(right, start=stroke.end)]
        marks[first:last] = [mark for mark in pieces if mark.start < mark.end]
    return marks


def _running(head: Head) -> list[Mark]:
    marks: list[Mark] = []
    kind = LIVE, head.covered or head.trigger
    leases = (lease for lease in head.leases.values() if (lease.lane, lease.trigger) == kind)
    for start, end in sorted(span for lease in leases for span in lease.tasks.values()):
        if marks and start <= marks[-1].end:
            marks[-1].end = max(end, marks[-1].end)
        elif start < end:
            marks.append(Mark(start, end, "running", "It is running."))
    return marks


def _unmarked(head: Head, low: int, high: int) -> Iterator[Mark]:
    cursor = head.origin if head.live.cursor is None else head.live.cursor
    for mark in (
        Mark(low, min(high, head.origin), "outside", "It is before the job's start."),
        Mark(max(low, head.origin), min(high, cursor), "completed"),
        Mark(max(low, cursor), high, "waiting"),
    ):
        if mark.start < mark.end:
            yield mark


def _fixed(marks: list[Mark], low: int, high: int) -> list[Mark]:
    return [mark for mark in marks if mark.start < high and mark.end > low]


def _overlay(
    over: Callable[[int, int], Iterable[Mark]], under: Layer, low: int, high: int
) -> Iterator[Mark]:
    if low >= high:
        return
    for mark in over(low, high):
        yield from under(low, mark.start)
        start, low = max(low, mark.start), min(high, mark.end)
        yield Mark(start, low, mark.standing, mark.reason)
    yield from under(low, high)
