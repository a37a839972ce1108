"""When a reminder comes: from what was asked for to a job's schedule."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from antline.engine.desk import Desk
from antline.errors import Invalid
from antline.timing.instants import MINUTE, local, tidy

if TYPE_CHECKING:
    from antline.spec.job import Job


def read(
    at: str | None, schedule: str | None, zone: ZoneInfo, now: int, needs_day: bool = False
) -> str:
    from antline.timing import spoken  # Most commands read no time, and need not load these.
    from antline.timing.schedules import parse_schedule

    if (at is None) == (schedule is None):
        raise Invalid("A reminder needs one time. Give either --at or --schedule.")
    text = tidy(at or schedule or "")
    # Cron and its kin, or a length such as "every 2d". Any other schedule is a phrase.
    if schedule and re.match(r"(?i)[@*]|\d\S* [\d*]|cron|rate|every \d\w*$|.*;", text):
        parse_schedule(text, zone)
        return text
    return spoken.schedule(text, zone, now, needs_day)


def is_for_today(desk: Desk) -> bool:
    """Then an hour alone can mean only today's."""
    job = desk.job
    assert job.grid
    slot = job.grid.after(desk.now) or desk.now
    is_today = local(slot, job.zone).date() == local(desk.now, job.zone).date()
    return is_today and job.grid.after(slot) is None


def check_slots(job: "Job", now: int) -> None:
    from antline.timing import spoken

    grid = job.grid
    assert grid

    def coming(slot: int | None) -> Iterator[int]:
        while slot is not None and (slot := grid.after(slot)) is not None:
            yield slot

    slots = [*islice(coming(now), 3)]
    if not slots:
        raise spoken.past(grid.before(now) or now, job.zone)
    if any(later - slot < MINUTE for slot, later in pairwise(slots)):
        raise Invalid("A reminder comes at most once a minute. Give a slower schedule.")
