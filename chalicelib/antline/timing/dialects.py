"""Schedules written for other schedulers: say which, and how to write the same here."""

import re

from antline.errors import Invalid
from antline.text import suggest
from antline.timing import fields

_FORMS = (
    "Write five cron fields (minute hour day month weekday), six with seconds first,"
    " @daily, `every 4h` or `at 2027-03-01 09:00`."
)
_WEEKDAYS = [name[:3].upper() for name in fields.WEEKDAY_NAMES]
_NAMES = "|".join(f"{name[:3].upper()}[A-Z]*" for name in fields.WEEKDAY_NAMES + fields.MONTH_NAMES)
_FIELD = rf"(?![/#~-])(?>{_NAMES}|[\d*?,/#~()LWHR-])+"
_ON_CALENDAR = (
    rf"(?:ONCALENDAR ?= ?)?(?:(?P<weekday>(?>{_NAMES}|[,.-])+) )?"
    r"(?:\*-(?P<month>[\d*,./]+)-(?P<day>[\d*,./]+) )?"
    r"(?P<hour>[\d*,./]+):(?P<minute>[\d*,./]+)(?::(?P<second>[\d*,./]+))?"
)
_SYSTEMD_WORDS = {
    "MINUTELY": "* * * * *",
    "HOURLY": "@hourly",
    "DAILY": "@daily",
    "WEEKLY": "0 0 * * MON",
    "MONTHLY": "@monthly",
    "QUARTERLY": "0 0 1 */3 *",
    "YEARLY": "@yearly",
    "ANNUALLY": "@yearly",
}


def refuse_foreign(text: str) -> None:
    """Returns only for what has the shape of five or six cron fields."""
    words = text.upper().split()
    if fix := _systemd(text.upper()):
        raise Invalid(f"this is how systemd's OnCalendar is written. Write `{fix}`.")
    if re.match(r"(CRON_)?TZ=", words[0]):
        raise Invalid("a schedule holds no time zone. Remove TZ=... and set `timezone`.")
    if re.match(r"\d{4}[-/]\d", text):
        raise Invalid(f"a single time needs `at`. Write `at {text[:40]}`.")
    if re.fullmatch(r"(?:\d+ ?[a-z]+ ?)+", text):
        raise Invalid(f"an interval needs `every`. Write `every {text[:40]}`.")
    shaped = [bool(re.fullmatch(_FIELD, word)) for word in words]
    if not any(shaped[:2]) or (len(words) < 5 and not all(shaped)):
        raise Invalid(f"{text[:40]!r} is not a schedule. {_FORMS}")
    if len(words) > 5 and all(shaped[:5]) and not shaped[5]:
        misspelt_weekday = len(words) == 6 and suggest(words[5][:4], _WEEKDAYS)
        if not misspelt_weekday:
            raise with_command(" ".join(text.split()[:5]))
    if len(words) == 6 and ("?" in (words[2], words[4]) or re.match(r"\d{4}", words[5])):
        raise Invalid(
            f"this is an EventBridge expression: wrap it in cron(...), as in `cron({text})`."
            " Six bare fields have seconds first and no year."
        )
    if len(words) == 7 and all(shaped):
        raise Invalid(
            "wrong field count: 7. This is Quartz, which has a year and counts weekdays from"
            f" Sunday as 1. Write `{_from_quartz(words)}`"
            + ("." if words[0] == "0" or words[6] == "*" else ", with `start` and `end`.")
        )
    if len(words) not in (5, 6):
        raise Invalid(f"wrong field count: {len(words)}. {_FORMS}")


def with_command(schedule: str) -> Invalid:
    # The command is not repeated: it may hold a password.
    return Invalid(
        f"this is a whole crontab line. Keep `{schedule}` as the schedule and put the rest in"
        " `command`, or run `antline import crontab`."
    )


def _from_quartz(words: list[str]) -> str:
    if words[0] == "0" and words[6] != "*":
        return f"cron({' '.join(words[1:])})"
    weekday = re.sub(r"(?<![#/\d])[1-7]", lambda n: _WEEKDAYS[int(n[0]) - 1], words[5])
    return " ".join([*words[:5], "SAT" if weekday == "L" else weekday])


def _systemd(text: str) -> str | None:
    if fix := _SYSTEMD_WORDS.get(re.sub(r"^ONCALENDAR ?= ?", "", text)):
        return fix
    match = re.fullmatch(_ON_CALENDAR, text)
    if not match:
        return None
    order = ("second", "minute", "hour", "day", "month", "weekday")
    words = [re.sub(r"\b0(\d)", r"\1", match[name] or "*").replace("..", "-") for name in order]
    if words[3] != "*" and words[5] != "*":
        return None  # systemd wants both days to match, and cron would take either.
    return " ".join(words[1:] if match["second"] is None or words[0] == "0" else words)
