"""Operations on a job as a whole: pause, mute, seek and waive."""

from functools import partial
from itertools import chain, islice

from antline.engine import agenda, coverage, slots, spans
from antline.engine.desk import Desk
from antline.engine.records import LIVE, SETTLED, WAIVED_BY, Hold, Span
from antline.errors import Invalid, Refused
from antline.operations import repairs, reports
from antline.operations.scope import Scope
from antline.operations.views import JobView
from antline.text import shorten

MAX_REASON = 500
STROKES_AT_ONCE = 50


def pause(scope: Scope, job: str, until: str | None = None, reason: str | None = None) -> JobView:
    def change(desk: Desk) -> None:
        end = None if until is None else _future(desk, until)
        agenda.catch_up(desk, scope.ledger.backend.grace)
        if desk.head.pause and desk.head.trigger == "schedule":
            agenda.unpause(desk, desk.now)  # The slots so far keep the earlier pause's reason.
        words = f"Paused by {scope.actor}"
        words += "" if end is None else f" until {spans.when(desk.job, end)}"
        desk.head.pause = Hold(_with_reason(words, reason), desk.now, end)

    scope.edit(job, _with_reason("pause", reason), change)
    return reports.job(scope, job)


def resume(scope: Scope, job: str) -> JobView:
    def change(desk: Desk) -> None:
        if desk.head.pause:
            agenda.unpause(desk, min(desk.now, desk.head.pause.until or desk.now))

    scope.edit(job, "resume", change)
    return reports.job(scope, job)


def mute(scope: Scope, job: str, until: str | None) -> JobView:
    """Keep a job out of chat until a time; with none, let it speak again."""

    def change(desk: Desk) -> None:
        desk.head.health.muted_until = 0 if until is None else _future(desk, until)

    scope.edit(job, "unmute" if until is None else f"mute until {until}", change)
    return reports.job(scope, job)


def reset_totals(scope: Scope, job: str) -> JobView:
    """Count from zero again. Tasks and coverage are left as they are."""
    scope.edit(job, "reset totals", lambda desk: desk.head.totals.clear())
    return reports.job(scope, job)


def seek(scope: Scope, job: str, to: str) -> JobView:
    """Move the live cursor: back to run everything again from there, or forward over a gap."""

    def step(desk: Desk) -> bool:
        head, spec = desk.head, desk.job
        if spec.grid is None or (cursor := head.live.cursor) is None:
            raise Refused(f"{head.name} has no slots or windows, and so no cursor.")
        target = desk.moment(to)
        if spec.window:
            target = spans.edge(spec, target)
        target = target if spec.ends is None else min(target, spec.ends + bool(spec.schedule))
        head.live.block = None
        reason = f"Passed over when {scope.actor} moved the cursor."
        # The cursor has been through the time from `began` to `reached`, and through no other.
        unproved = cursor if head.began is None else min(target, head.began)
        if target <= cursor:
            repairs.check_size(spec, (target, cursor))
            if head.began is None or head.began <= cursor:
                head.began = head.origin if target < head.origin else None
            head.reached, head.origin = max(head.reached, cursor), min(head.origin, target)
            coverage.find_first_gap(desk, head.origin)
            slots.excuse(desk, desk.now)
        elif spec.schedule:
            slots.skip(desk, LIVE, unproved, reason)
            head.live.cursor = min(target, max(cursor, head.reached))
            slots.skip(desk, LIVE, target, reason)
        else:
            marks = chain(
                coverage.survey(desk, cursor, unproved),
                coverage.survey(desk, max(cursor, head.reached), target),
            )
            unrun = [*islice((m for m in marks if m.standing == "waiting"), STROKES_AT_ONCE)]
            for mark in unrun:
                coverage.paint(desk, (mark.start, mark.end), "skipped", reason)
            if len(unrun) == STROKES_AT_ONCE:
                return False
        head.live.cursor = target
        return True

    scope.edit_in_steps(job, f"seek {to}", step)
    return reports.job(scope, job)


def waive(scope: Scope, job: str, start: str, end: str, reason: str) -> JobView:
    """Give up on the gaps in a range that is past."""
    if not reason.strip():
        raise Invalid("A waiver needs a reason, for whoever reads `verify` later.")
    desk = scope.look(job)
    span = repairs.whole_span(desk, start, end)
    _cursor_within_reach(desk, span)
    words = _with_reason(f"{WAIVED_BY} {scope.actor}", reason)
    repairs.cancel_where(
        scope, job, words, lambda task: task.lane == LIVE and _within(task.span, span)
    )
    scope.edit_in_steps(
        job, _with_reason(f"waive {start} to {end}", reason), partial(_waive, span, words)
    )
    return reports.job(scope, job)


def _waive(span: Span, reason: str, desk: Desk) -> bool:
    head, (low, high) = desk.head, span
    cursor = _cursor_within_reach(desk, span)
    marks = coverage.survey(desk, low, high)
    gaps = [*islice((m for m in marks if m.standing not in (*SETTLED, "running")), STROKES_AT_ONCE)]
    for gap in gaps:
        coverage.paint(desk, (gap.start, gap.end), "waived", reason)
    if len(gaps) == STROKES_AT_ONCE:
        return False
    if high > cursor:
        head.live.cursor, head.live.block = high, None
    return True


def _cursor_within_reach(desk: Desk, span: Span) -> int:
    """A waiver moves the cursor past its range, so nothing that has yet to run may lie between."""
    job, cursor = desk.job, desk.head.live.cursor
    if cursor is None:
        raise Refused(f"{job.name} has no slots or windows, and so no gaps.")
    if unrun := spans.first(job, cursor, span[0]):
        raise Refused(
            f"{job.name} has only come to {spans.when(job, unrun[0])}, so this range will yet run. "
            "Waive from that time, or wait until it is there."
        )
    return cursor


def _within(inner: Span, outer: Span) -> bool:
    return outer[0] <= inner[0] < outer[1]


def _future(desk: Desk, text: str) -> int:
    moment = desk.moment(text)
    if moment <= desk.now:
        raise Invalid(f"{spans.when(desk.job, moment)} is past. Give a later time, or one like 2h.")
    return moment


def _with_reason(words: str, reason: str | None) -> str:
    return f"{words}: {shorten(reason.strip(), MAX_REASON)}" if reason else f"{words}."
