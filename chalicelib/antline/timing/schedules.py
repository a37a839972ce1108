"""The grammar of `schedule`: from text to a grid of slots, or to plain words."""

import re
from functools import lru_cache
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.text import suggest
from antline.timing import dialects, fields
from antline.timing.cron import Cron
from antline.timing.durations import Duration
from antline.timing.grid import Grid, Interval, Once
from antline.timing.instants import parse_time, tidy
from antline.timing.union import Part, Union

MAX_LENGTH = 4000
MAX_PARTS = 100

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_KEYWORD = re.compile(r"(@?every|at|cron|rate)(?![a-z_]) ?(?:\( ?(.*?) ?\)|(.*))", re.IGNORECASE)


def parse_schedule(text: str, zone: ZoneInfo, anchor: int | None = None) -> Grid:
    """The slots of a schedule. `anchor` places those of `every` and `rate`.

    Jobs with one schedule get one grid, which remembers its latest answers.
    """
    grid, anchored = _grid(text, zone, None)
    return _grid(text, zone, anchor)[0] if anchored and anchor is not None else grid


def describe(text: str) -> str:
    """A schedule in plain words, on the 24-hour clock."""
    from antline.timing.wording import cron_in_words, length_in_words

    phrases = []
    for piece in _split(text):
        part = _part(piece, ZoneInfo("UTC"), None)
        if isinstance(part, Cron):
            phrases.append(cron_in_words(part))
        elif isinstance(part, Interval):
            phrases.append(f"every {length_in_words(part.length)}")
        else:
            phrases.append(f"once, at {piece[2:].strip('( )')}")
    sentence = "; and ".join(phrase[0].lower() + phrase[1:] for phrase in phrases)
    return sentence[0].upper() + sentence[1:]


@lru_cache(maxsize=16384)
def _grid(text: str, zone: ZoneInfo, anchor: int | None) -> tuple[Grid, bool]:
    parts = [_part(piece, zone, anchor) for piece in _split(text)]
    grid = parts[0] if len(parts) == 1 else Union(parts)
    return _Remembering(grid), any(isinstance(part, Interval) for part in parts)


def _split(text: str) -> list[str]:
    if len(text) > MAX_LENGTH or text.count(";") >= MAX_PARTS:
        raise Invalid(
            f"the schedule is too long. Use at most {MAX_LENGTH} characters and {MAX_PARTS} parts."
        )
    plain = re.sub(" ?, ?", ",", tidy(text))
    pieces = [piece for raw in plain.split(";") if (piece := raw.strip(" \"'“”‘’`"))]
    if not pieces:
        raise Invalid("the schedule is empty. Write one, such as `0 9 * * *` or `every 4h`.")
    return pieces


def _part(text: str, zone: ZoneInfo, anchor: int | None) -> Part:
    if match := _KEYWORD.fullmatch(text):
        keyword, rest = match[1].lower(), match[2] or match[3] or ""
        if keyword == "at":
            return _once(rest, zone)
        if keyword == "cron":
            return _eventbridge(rest, zone)
        return Interval(_rate(rest) if keyword == "rate" else _every(rest), zone, anchor)
    if text.startswith("@"):
        text = _macro(text)
    dialects.refuse_foreign(text)
    words = text.upper().split()
    return Cron(words if len(words) == 6 else ["0", *words], zone)


def _macro(text: str) -> str:
    name, *rest = text.lower().split()
    if name == "@reboot":
        raise Invalid(
            "@reboot is not supported: a slot is a time, not a start-up."
            " Leave `schedule` out and call `antline run JOB` from your start-up script."
        )
    if name not in _MACROS:
        nearest = suggest(name, _MACROS)
        raise Invalid(f"{name[:30]} is unknown.{nearest} Use one of {', '.join(_MACROS)}.")
    if rest:
        raise dialects.with_command(name)
    return _MACROS[name]


def _every(text: str) -> Duration:
    if re.search(r"(?i):|\bat\b|\b(sun|mon|tue|wed|thu|fri|sat)(?!th)|weekday", text):
        raise Invalid(
            "`every` takes only a length, such as `every 1d`. For a time of day or a weekday use"
            " cron (`30 9 * * MON` is Mondays at 09:30), or set `start` to the first slot."
        )
    return Duration.parse(f"1 {text}" if text.isalpha() else text)


def _once(text: str, zone: ZoneInfo) -> Once:
    if clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
        raise Invalid(
            f"`at` needs a date, as in `at 2027-03-01 {text}`."
            f" For every day, write `{int(clock[2])} {int(clock[1])} * * *`."
        )
    return Once(parse_time(text, zone))


def _rate(text: str) -> Duration:
    match = re.fullmatch(r"([0-9]+) ?(minute|hour|day)s?", text.lower())
    if not match:
        raise Invalid(
            "rate(...) takes a whole number of minutes, hours or days, as in `rate(5 minutes)`."
            " For other units use `every`, as in `every 30s`."
        )
    # EventBridge's day is 24 hours, whatever the clocks do.
    return Duration(elapsed=Duration.parse(text.lower()).ms)


def _eventbridge(text: str, zone: ZoneInfo) -> Cron:
    words = text.upper().split()
    if len(words) != 6 or text.startswith("("):
        raise Invalid(
            "cron(...) takes EventBridge's six fields, ending with the year, as in"
            " `cron(0 9 ? * MON-FRI *)`. Write five-field cron without the wrapper."
        )
    if words[2] not in ("?", "*") and words[4] not in ("?", "*"):
        raise Invalid(
            "cron(...) cannot have both a day of month and a day of week. Make one of them ?."
        )
    return Cron(["0", *words[:5]], zone, fields.AWS_WEEKDAYS, years=words[5])


class _Remembering:
    """When a thousand jobs fall due together, each asks the same grid the same thing."""

    def __init__(self, grid: Part | Union) -> None:
        self._grid = grid

    def after(self, t: int) -> int | None:
        return _after(self._grid, t)

    def before(self, t: int) -> int | None:
        return _before(self._grid, t)

    def count(self, low: int, high: int) -> int:
        return self._grid.count(low, high)


# One cache for all grids, so that memory does not grow with the number of schedules.
@lru_cache(maxsize=4096)
def _after(grid: Part | Union, t: int) -> int | None:
    return grid.after(t)


@lru_cache(maxsize=4096)
def _before(grid: Part | Union, t: int) -> int | None:
    return grid.before(t)
