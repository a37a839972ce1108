"""Time placeholders in SQL, commands, prompts and requests: {dt-1d:yyyyMMdd}."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from antline.errors import Invalid
from antline.timing.durations import add_months
from antline.timing.fields import MONTH_NAMES, WEEKDAY_NAMES
from antline.timing.instants import (
    HOUR,
    MINUTE,
    SECOND,
    from_wall,
    local,
    start_of_day,
    utc_offset,
)

Escape = Callable[[str], str]

_STEP = re.compile(r"([-+][0-9]+)([yMdwHms])")
_MESSAGE = re.compile(r"\$?\{Message\}")
_PLACEHOLDER = re.compile(
    r"(?P<compact>\$)?\{(?P<name>dt|DataTime|End)"
    rf"(?P<steps>(?:{_STEP.pattern})*)(?::(?P<format>[^{{}}]+))?\}}"
)
_ELAPSED = {"H": HOUR, "m": MINUTE, "s": SECOND}
_COMPACT = {
    "y": "yyyy",
    "M": "yyyyMM",
    "d": "yyyyMMdd",
    "w": "yyyyMMdd",
    "H": "yyyyMMddHH",
    "m": "yyyyMMddHHmm",
    "s": "yyyyMMddHHmmss",
}
_TOKEN = re.compile(
    r"'(?P<quoted>[^']*)'|\\(?P<escaped>.)|y{1,4}|M{1,4}|d{1,4}|HH?|hh?|mm?|ss?|tt|f{3,7}|zzz",
    re.DOTALL,
)


def pieces(
    template: str, zone: ZoneInfo, time: int, end: int | None = None, escape: Escape = str
) -> list[str]:
    """The rendered text, split at each {Message}, for a caller that binds the values itself."""
    return [render(piece, zone, time, end, escape) for piece in _MESSAGE.split(template)]


def render(
    template: str, zone: ZoneInfo, time: int, end: int | None = None, escape: Escape = str
) -> str:
    """The text with its times, each of which goes through `escape`."""

    def value(match: re.Match[str]) -> str:
        t = end if match["name"] == "End" else time
        if t is None:
            return match[0]
        unit = "d"
        try:
            for amount, unit in _STEP.findall(match["steps"]):
                t = _step(t, int(amount), unit, zone)
            wall = local(t, zone)
        except (OverflowError, OSError, ValueError):
            raise Invalid(f"{match[0][:60]} leaves the calendar. Use smaller steps.") from None
        default = _COMPACT[unit] if match["compact"] else "yyyy-MM-dd HH:mm:ss"
        return escape(_TOKEN.sub(lambda token: _token(token, wall), match["format"] or default))

    return _PLACEHOLDER.sub(value, template)


def _step(t: int, amount: int, unit: str, zone: ZoneInfo) -> int:
    """Truncates to the unit, and then adds."""
    wall = local(t, zone).replace(tzinfo=None)
    if size := _ELAPSED.get(unit):
        offset = utc_offset(t, zone)
        excess = (t + offset) % size
        t -= excess
        if utc_offset(t, zone) != offset:  # The clocks changed within this very hour.
            t = from_wall(wall - timedelta(milliseconds=excess), zone)
        return t + amount * size
    if unit == "y":
        day = datetime(wall.year + amount, 1, 1)
    elif unit == "M":
        day = add_months(wall.replace(day=1), amount)
    else:
        day = wall + timedelta(days=amount * 7 if unit == "w" else amount)
    return start_of_day(day, zone)


def _token(token: re.Match[str], wall: datetime) -> str:
    if token.lastgroup:
        return token[token.lastgroup]
    letter, width = token[0][0], len(token[0])
    if letter in "Md" and width > 2:
        month, weekday = MONTH_NAMES[wall.month - 1], WEEKDAY_NAMES[wall.isoweekday() % 7]
        name = month if letter == "M" else weekday
        return name if width == 4 else name[:3]
    if letter == "t":
        return "AM" if wall.hour < 12 else "PM"
    if letter == "f":
        return f"{wall.microsecond:06}0"[:width]
    if letter == "z":
        offset = wall.strftime("%z")
        return f"{offset[:3]}:{offset[3:5]}"
    numbers = {
        "y": wall.year if width > 2 else wall.year % 100,
        "M": wall.month,
        "d": wall.day,
        "H": wall.hour,
        "h": wall.hour % 12 or 12,
        "m": wall.minute,
        "s": wall.second,
    }
    return f"{numbers[letter]:0{width}}"
