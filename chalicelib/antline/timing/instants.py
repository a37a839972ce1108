"""Instants, as milliseconds since 1970 UTC, and the ways to read and write them."""

import re
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from unicodedata import normalize
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from antline.errors import Invalid
from antline.text import suggest

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEARS = range(1900, 3000)

_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_EPOCH_DAY = _EPOCH.toordinal()
_MILLISECOND = timedelta(milliseconds=1)
_TWO_DIGITS = [f"{number:02}" for number in range(60)]
_MINUTES = [f"{hour}:{minute}:" for hour in _TWO_DIGITS[:24] for minute in _TWO_DIGITS]

# Left to `re` to compile on first use: a handler's process writes times and reads none.
_TIME = r"""(?aix)
    (?P<year>\d{4}) (?: [-/.年] (?P<month>\d\d?) [-/.月] (?P<day>\d\d?) 日? | (?P<packed>\d{4}) )
    (?: (?: t | \ | (?<=日) )
        (?P<hour>\d\d?(?!\d) | \d\d)
        (?: (?P<colon>:?) (?P<minute>\d\d)
            (?: (?P=colon) (?P<second>\d\d) (?: [.,] (?P<fraction>\d+) )? )? )?
        (?: \ ? (?P<half>[ap]m) )?
        \ ? (?P<utc> z | utc | gmt )?
        (?: (?P<sign>[-+]) (?P<hours>[01]?\d | 2[0-3]) (?: :? (?P<minutes>[0-5]\d) )? )?
    )?
"""


def tidy(text: str) -> str:
    """Text as typed, with full-width characters, pasted dashes and spacing made plain."""
    plain = normalize("NFKC", text).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(re.sub("[‐‒–—−]", "-", plain).replace("、", ",").split())


@lru_cache(maxsize=256)
def find_zone(name: str) -> ZoneInfo:
    """The IANA zone of this name, in any letter case."""
    # Names in lower case are looked up: 'localtime' loads, but differs from machine to machine.
    if name[:1].isupper():
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    known = {zone.lower(): zone for zone in available_timezones() if zone[0].isupper()}
    wanted = tidy(name).replace(" ", "_").lower()[:60]
    if wanted in known:
        return ZoneInfo(known[wanted])
    raise Invalid(
        f"unknown time zone {tidy(name)[:60]}.{_zone_hint(wanted, known)}"
        " Use an IANA name, such as UTC or Europe/Berlin."
    )


def _zone_hint(wanted: str, known: dict[str, str]) -> str:
    if offset := re.fullmatch(r"(?:utc|gmt)?_?([-+])0?(\d\d?)(:?\d\d)?", wanted):
        # The nearest spelling would be the opposite offset.
        sign, hours, minutes = offset.groups("00")
        fixed = known.get(f"etc/gmt{'-' if sign == '+' else '+'}{hours}")
        whole = minutes.endswith("00")
        return f" That fixed offset is {fixed} (the sign is reversed)." if fixed and whole else ""
    cities = {key.rpartition("/")[2]: zone for key, zone in sorted(known.items())}
    cities |= {"beijing": "Asia/Shanghai", "北京": "Asia/Shanghai"}
    if zone := cities.get(wanted.rpartition("/")[2]):
        return f" Did you mean {zone!r}?"
    # One letter from an abbreviation such as CST is another part of the world.
    return suggest(wanted, known.values()) if len(wanted) > 4 else ""


def parse_time(text: str, zone: ZoneInfo) -> int:
    """An ISO 8601 time or date, loosely spelt. Without an offset it is in the zone."""
    plain = tidy(text)
    shown = repr(plain[:60])
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", plain):
        raise Invalid(
            f"{shown} is ambiguous: either the day or the month may come first."
            " Write year-month-day, as in 2027-03-01."
        )
    match = re.fullmatch(_TIME, plain)
    if not match:
        raise Invalid(
            f"{shown} is not a time. Write it as 2027-03-01, 2027-03-01 09:00"
            " or 2027-03-01T09:00:00+08:00."
        )
    if int(match["year"]) not in YEARS:
        raise Invalid(f"{shown} is out of range. Use a year from {YEARS[0]} to {YEARS[-1]}.")
    try:
        wall = _wall(match)
    except ValueError as error:
        raise Invalid(f"{shown} does not exist: {error}. The order is year-month-day.") from None
    if not match["sign"] and not match["utc"]:
        return from_wall(wall, zone)
    offset = int(match["hours"] or 0) * HOUR + int(match["minutes"] or 0) * MINUTE
    return (wall - _EPOCH) // _MILLISECOND + (offset if match["sign"] == "-" else -offset)


def _wall(match: re.Match[str]) -> datetime:
    month, day = divmod(int(match["packed"]), 100) if match["packed"] else match.group(2, 3)
    midnight = datetime(int(match["year"]), int(month), int(day))
    hour, minute, second = (int(match[name] or 0) for name in ("hour", "minute", "second"))
    microsecond = int((match["fraction"] or "")[:3].ljust(6, "0"))
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with AM or PM the hour must be in 1..12")
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    if (hour, minute, second, microsecond) == (24, 0, 0, 0):
        return midnight + timedelta(days=1)
    return midnight.replace(hour=hour, minute=minute, second=second, microsecond=microsecond)


def iso_second(t: int) -> str:
    """For when something happened, where a fraction is only noise."""
    return iso(t - t % SECOND)


def iso(t: int) -> str:
    """2027-01-01T00:00:00Z. Made of table look-ups, as every task's event needs three."""
    ms = t % DAY
    if fraction := ms % 1000:
        second = f"{_TWO_DIGITS[ms // 1000 % 60]}.{fraction:03}"
    else:
        second = _TWO_DIGITS[ms // 1000 % 60]
    return f"{_iso_date(t // DAY)}T{_MINUTES[ms // MINUTE]}{second}Z"


@lru_cache(maxsize=1024)
def _iso_date(day: int) -> str:
    return date_of(day).isoformat()


def date_of(day: int) -> date:
    """The date that is this many days after 1970-01-01."""
    return date.fromordinal(_EPOCH_DAY + day)


def day_of(day: date) -> int:
    return day.toordinal() - _EPOCH_DAY


def from_iso(text: str) -> int:
    """The way back from `iso`."""
    return instant(datetime.fromisoformat(text))


def typed(t: int, zone: ZoneInfo) -> str:
    """To be read back. In a repeated hour's second pass, only the offset says which is meant."""
    wall = local(t, zone)
    return show(t, zone) + (f"{wall:%z}" if wall.fold else "")


def show(t: int, zone: ZoneInfo) -> str:
    """2027-01-01 08:00, with seconds only when there are some."""
    wall = local(t, zone)
    return wall.strftime("%Y-%m-%d %H:%M:%S" if wall.second else "%Y-%m-%d %H:%M")


def local(t: int, zone: ZoneInfo) -> datetime:
    seconds, ms = divmod(t, 1000)  # A float would not hold the milliseconds exactly.
    wall = datetime.fromtimestamp(seconds, zone)
    return wall.replace(microsecond=ms * 1000) if ms else wall


def instant(aware: datetime) -> int:
    return (aware - _EPOCH_UTC) // _MILLISECOND


def from_wall(naive: datetime, zone: ZoneInfo) -> int:
    """When the zone's clocks first reach this reading: a repeat's first pass, a gap's end."""
    first, second = (
        instant(datetime.combine(naive, naive.time().replace(fold=fold), zone)) for fold in (0, 1)
    )
    # In a gap the two readings come in reverse order, one on each side of the change.
    return first if first <= second else clock_change(second, first, zone)


def start_of_day(day: date, zone: ZoneInfo) -> int:
    return from_wall(datetime(day.year, day.month, day.day), zone)


def utc_offset(t: int, zone: ZoneInfo) -> int:
    return (datetime.fromtimestamp(t // 1000, zone).utcoffset() or timedelta()) // _MILLISECOND


def clock_change(low: int, high: int, zone: ZoneInfo) -> int:
    """The instant in (low, high] at which the zone's offset changes, given that it does once."""
    old = utc_offset(low, zone)
    seconds = range(low - low % SECOND, high + 1, SECOND)
    return seconds[bisect_left(seconds, True, key=lambda t: utc_offset(t, zone) != old)]
