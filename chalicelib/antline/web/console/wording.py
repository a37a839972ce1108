"""Values as a page shows them. These are the templates' filters."""

import json
from functools import lru_cache

from antline.operations.views import JobView
from antline.text import counted
from antline.timing import instants, schedules
from antline.timing.durations import Duration, spoken
from antline.timing.instants import MINUTE, find_zone, from_iso, iso, show

Time = str | int
"""As a view has it, or as the ledger does."""

LOOKS = {
    word: (tone, shape)
    for tone, shape, words in (
        ("good", "check", "completed delivered"),
        ("good", "dot", "active online enabled"),
        ("bad", "cross", "failed failing crashed lost"),
        ("bad", "clock", "timeout overdue late"),
        ("bad", "alert", "error gap unknown"),
        ("bad", "pause", "stopped"),
        ("warn", "pause", "paused draining"),
        ("warn", "dash", "skipped cancelled interrupted"),
        ("busy", "running", "running starting"),
        ("busy", "clock", "ready waiting delayed later prepared upcoming"),
    )
    for word in words.split()
}


def look(status: str) -> tuple[str, str]:
    """A status's colour and shape."""
    return LOOKS.get(status, ("quiet", "dash"))


def milliseconds(time: Time) -> int:
    return time if isinstance(time, int) else from_iso(time)


def when(time: Time, zone: str) -> str:
    return show(milliseconds(time), find_zone(zone))


def typed(time: Time, zone: str) -> str:
    return instants.typed(milliseconds(time), find_zone(zone))


def between(start: Time, end: Time, zone: str) -> str:
    first, last = when(start, zone), when(end, zone)
    if first[11:] == last[11:] == "00:00":
        return f"{first[:10]} – {last[:10]}"
    if last[11:] == "00:00" and when(milliseconds(end) - 1, zone)[:10] == first[:10]:
        return f"{first} – 24:00"
    return f"{first} – {last.removeprefix(first[:11])}"


def relative(time: Time, now: int) -> str:
    distance = milliseconds(time) - now
    if abs(distance) < 1000:
        return "now"
    return f"in {roughly(distance)}" if distance > 0 else f"{roughly(-distance)} ago"


def roughly(length: int) -> str:
    return spoken(length if length < MINUTE else length // MINUTE * MINUTE)


def took(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f}s" if 1 <= seconds < 10 else spoken(round(seconds * 1000))


def number(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def pretty(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def rhythm(job: JobView) -> str:
    """What makes a job run, in words."""
    return _rhythm(job["trigger"], job["timing"])


@lru_cache(maxsize=4096)
def _rhythm(trigger: str, timing: str) -> str:
    from antline.timing.wording import length_in_words

    if trigger == "schedule":
        return schedules.describe(timing)
    if trigger == "window":
        return f"A window every {length_in_words(Duration.parse(timing))}"
    return f"Messages on {timing}" if trigger == "topic" else "By hand"


FILTERS = (
    look, milliseconds, when, typed, between, relative, roughly, took, number, counted, pretty,
    rhythm, iso,
)  # fmt: skip
