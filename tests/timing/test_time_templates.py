import json
from pathlib import Path

import pytest

from antline.errors import Invalid
from antline.timing.instants import find_zone, parse_time
from antline.timing.templates import pieces, render

CASES = json.loads((Path(__file__).parents[1] / "cases/templates.json").read_text("utf-8"))
UTC = find_zone("UTC")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["template"])
def test_a_template_gives_the_recorded_text(case):
    zone = find_zone(case["timezone"])
    end = parse_time(case["end"], zone) if "end" in case else None
    assert render(case["template"], zone, parse_time(case["time"], zone), end) == case["text"]


@pytest.mark.parametrize(
    ("zone", "time", "steps", "text"),
    [
        ("Australia/Lord_Howe", "2025-10-05 02:45", "+0H", "05 02:30 +11:00"),
        ("Australia/Lord_Howe", "2025-04-06 01:45+10:30", "+0H", "06 01:00 +11:00"),
        ("Australia/Lord_Howe", "2025-04-06 01:45+10:30", "+0m", "06 01:45 +10:30"),
        ("Pacific/Chatham", "2025-04-06 03:50", "+0H", "06 03:00 +12:45"),
        ("America/Havana", "2025-11-02 00:30-05:00", "+0d", "02 00:00 -04:00"),
        ("America/Santiago", "2025-09-06 12:00", "+1d+1d", "08 00:00 -03:00"),
        ("America/St_Johns", "2027-01-31 12:45", "+1M-1H", "31 23:00 -03:30"),
    ],
)
def test_steps_cross_odd_clock_changes(zone, time, steps, text):
    zone = find_zone(zone)
    assert render(f"{{dt{steps}:dd HH:mm zzz}}", zone, parse_time(time, zone)) == text


def test_a_name_without_a_value_stays_as_written():
    template = "${End-1d:yyyy} ${Message} {Message:x} {Message+1d}"
    assert render(template, UTC, 0) == template


def test_a_format_keeps_what_is_not_a_pattern():
    assert render(r"{dt:ss.fff Z ''HH 'o\}", UTC, 1042) == "01.042 Z 00 'o\\"


def test_pieces_are_split_where_the_messages_go():
    found = pieces("{Message} in ({Message}) on ${dt} {dt:{Message}}", UTC, 0)
    assert found == ["", " in (", ") on 19700101 {dt:", "}"]


@pytest.mark.parametrize("step", ["+9000y", "-3000y", "+99999999999d", f"+{'9' * 5000}s"], ids=len)
def test_a_step_out_of_the_calendar_is_a_plain_error(step):
    with pytest.raises(Invalid, match="smaller steps"):
        render(f"{{dt{step}}}", UTC, 0)
