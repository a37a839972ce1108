"""When work must wait, and when a schedule's slot is skipped instead."""

from antline.engine import alerts, filing, spans
from antline.engine.desk import ROOM_KEYS, Desk
from antline.engine.records import BY_HAND, LIVE, Hold, Lease, Span, Standing
from antline.errors import Invalid
from antline.timing.durations import spoken

ONE_BY_ONE = 50
"""A longer run of skipped slots is recorded as one range."""
CALENDAR_RETRY = 3_600_000


def hold(desk: Desk) -> Hold | None:
    """Bring the job's quiet hours and days off up to date, and say why it is held, if it is."""
    head = desk.head
    if head.hold is None or (head.hold.until or 0) <= desk.now:
        head.hold = find_hold(desk)
        if head.hold:
            excuse(desk, head.hold.until or desk.now)
    return head.pause or head.hold


def excuse(desk: Desk, until: int) -> None:
    if desk.head.trigger == "schedule":
        desk.head.excused = max(until, desk.head.excused or until)


def pass_over(desk: Desk, name: str, grace: int) -> bool:
    """Skip the due slots at a lane's cursor that must not run. True if the next one may."""
    job, lane = desk.job, desk.head.lanes[name]
    end = spans.horizon(job, desk.now) if lane.backfill is None else lane.backfill.end
    while lane.cursor is not None and (span := spans.first(job, lane.cursor, end)):
        slot = span[0]
        if not desk.has_room():
            return False
        try:
            verdict = _too_late(desk, slot, end, grace) if name == LIVE else None
            day_off = spans.day_off(job, slot)
        except Invalid as error:
            desk.head.hold = _unknown_calendar(desk, error)
            return False
        if day_off:
            skip(desk, name, min(end, spans.midnight(job, slot, 1)), day_off, "off")
        elif verdict:
            skip(desk, name, *_blame_freeze(desk, slot, *verdict))
        else:
            return name != LIVE or not _overlap(desk, slot)
    return False


def skip(desk: Desk, name: str, until: int, reason: str, standing: Standing = "skipped") -> None:
    """Record the slots from a lane's cursor up to a time as skipped, and move the cursor on."""
    job, lane = desk.job, desk.head.lanes[name]
    assert job.grid and lane.cursor is not None
    until = until if job.ends is None else min(until, job.ends + 1)
    number = spans.count(job, lane.cursor, until)
    as_range = number > 1 and (number > ONE_BY_ONE or not desk.draft.fits(number + ROOM_KEYS // 2))
    while span := spans.first(job, lane.cursor, until):
        if as_range:
            span = span[0], spans.next_edge(job, until)
        skip_one(desk, name, span, reason, standing, number if as_range else 1)


def skip_one(
    desk: Desk, name: str, span: Span, reason: str, standing: Standing, number: int = 1
) -> None:
    lane = desk.head.lanes[name]
    task = desk.new_task(desk.head.trigger, name, span)
    task.status, task.reason, task.slots = "skipped", reason, number
    lane.cursor, lane.block = span[1], None
    filing.file(desk, task, standing)


def queues_slots(desk: Desk, lease: Lease) -> bool:
    """Whether a slot that comes during this lease waits for it."""
    return desk.job.overlap == "queue" or lease.lane not in (LIVE, BY_HAND)


def is_full(desk: Desk) -> bool:
    """Whether live work and runs by hand take up the job's concurrency."""
    leases, most = desk.head.leases.values(), desk.job.concurrency
    return len(leases) >= most and sum(lease.lane in (LIVE, BY_HAND) for lease in leases) >= most


def _too_late(desk: Desk, slot: int, end: int, grace: int) -> tuple[int, str] | None:
    """Up to when to skip, and why."""
    job, head = desk.job, desk.head
    assert job.grid
    late = desk.now - spans.jitter(job) - slot
    if job.expires and late > job.expires.ms:
        reason = f"It expired: it could not start within {job.expires}."
        return min(end, slot + late - job.expires.ms), reason
    is_held = head.live.block or any(queues_slots(desk, lease) for lease in head.leases.values())
    if late <= grace or job.missed == "all" or is_held or _is_excused(desk, slot):
        return None
    reason = f"It was missed: no worker took it within {spoken(grace)} (missed: {job.missed})."
    if job.missed == "none":
        return min(end, slot + late - grace), reason
    latest = spans.edge(job, end - 1)
    while latest > slot and spans.day_off(job, latest):
        latest = spans.edge(job, spans.midnight(job, latest) - 1)
    return (latest, reason) if latest > slot else None


def _blame_freeze(desk: Desk, slot: int, until: int, reason: str) -> tuple[int, str]:
    if (freeze := desk.head.freeze) is None:
        return until, reason
    if slot < freeze.since:
        return min(until, freeze.since), reason
    return until, f"{freeze.reason} {reason}"


def _overlap(desk: Desk, slot: int) -> bool:
    """Deal with a slot that came while the job was at its concurrency. True if it is gone."""
    job, leases = desk.job, desk.head.leases.values()
    if job.overlap == "queue" or _is_excused(desk, slot) or not is_full(desk):
        return False
    if any(lease.started >= slot + spans.jitter(job) for lease in leases if lease.lane == LIVE):
        return False  # It was due already, and is next in turn.
    if job.overlap == "skip":
        skip(desk, LIVE, slot + 1, "It overlapped: the previous run was still going.")
        return True
    excuse(desk, slot)
    if oldest := next((each for each in leases if each.lane == LIVE and not each.cancelled), None):
        reason = f"The run of {spans.when(job, slot)} took its place (overlap: cancel-previous)."
        oldest.cancelled = dict.fromkeys(oldest.tasks, reason)
    return False


def _is_excused(desk: Desk, slot: int) -> bool:
    return desk.head.excused is not None and slot <= desk.head.excused


def find_hold(desk: Desk) -> Hold | None:
    job, now = desk.job, desk.now
    try:
        day_off = spans.day_off(job, now)
    except Invalid as error:
        return _unknown_calendar(desk, error)
    desk.head.health.clear("calendar")
    if day_off and job.trigger != "schedule":
        return Hold(day_off, now, spans.midnight(job, now, 1))
    if job.quiet and (until := job.quiet.until(now, job.zone)):
        return Hold(f"It waits out the quiet hours, until {spans.when(job, until)}.", now, until)
    return None


def _unknown_calendar(desk: Desk, error: Invalid) -> Hold:
    alerts.raise_alarm(desk, "calendar", "blocked", str(error))
    return Hold(str(error), desk.now, desk.now + CALENDAR_RETRY)
