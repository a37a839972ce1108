from datetime import date

import pytest

from antline.errors import Invalid
from antline.timing.instants import find_zone, iso, parse_time
from antline.timing.quiet import Quiet
from antline.timing.workdays import Workdays

BERLIN = find_zone("Europe/Berlin")


@pytest.mark.parametrize(
    ("periods", "now", "end"),
    [
        ("22:00-06:00", "2027-01-04 21:59:59", None),
        ("22:00-06:00", "2027-01-04 22:00", "2027-01-05T05:00:00Z"),
        ("22:00-06:00", "2027-01-05 05:59:59.999", "2027-01-05T05:00:00Z"),
        ("22:00-06:00", "2027-01-05 06:00", None),
        ("06:00-07:00,22:00-24:00,00:00-06:30", "2027-01-04 23:00", "2027-01-05T06:00:00Z"),
        ("22:00-06:00", "2026-03-28 23:00", "2026-03-29T04:00:00Z"),
        ("22:00-02:30", "2026-03-28 23:00", "2026-03-29T01:00:00Z"),
        ("22:00-02:15,03:00-04:00", "2026-03-28 23:00", "2026-03-29T02:00:00Z"),
        ("22:00-03:00", "2026-10-24 23:00", "2026-10-25T02:00:00Z"),
        ("02:00-02:30", "2026-10-25 02:10+01:00", "2026-10-25T01:30:00Z"),
        ("02:30-04:00", "2026-10-25 02:40+02:00", "2026-10-25T01:00:00Z"),
    ],
)
def test_quiet_lasts_until_the_clock_reads_an_open_time(periods, now, end):
    until = Quiet.parse(periods).until(parse_time(now, BERLIN), BERLIN)
    assert (until and iso(until)) == end


def test_quiet_hours_are_read_as_people_type_them():
    assert str(Quiet.parse(" 22:00 – 6:00，１２：００～13:00, ")) == "22:00-06:00,12:00-13:00"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("22-6", "not a quiet period"),
        ("12:00-13:00,lunch", "'lunch'"),
        ("22:00-25:00", "not a time of day"),
        ("22:60-23:00", "not a time of day"),
        ("08:00-8:00", "starts when it ends"),
        ("00:00-24:00", "whole day"),
        ("06:00-18:00,17:00-06:00", "whole day"),
        ("", "1 to 48"),
    ],
)
def test_bad_quiet_hours_are_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        Quiet.parse(text)


@pytest.mark.parametrize(
    ("calendar", "day", "reason"),
    [
        (Workdays("CN"), "2026-02-13", None),
        (Workdays("CN"), "2026-02-14", None),  # A make-up Saturday.
        (Workdays("CN"), "2022-12-31", "Saturday"),
        (Workdays("CN"), "2011-12-31", None),  # Made up for a day of 2012.
        (Workdays("cn"), "2026-02-17", "Chinese New Year (Spring Festival)"),
        (Workdays("China"), "2026-03-07", "Saturday"),
        (Workdays("DE"), "2027-01-06", None),
        (Workdays("DE", "by"), "2027-01-06", "Epiphany"),
        (Workdays("SA"), "2027-01-08", "Friday"),
        (Workdays("SA"), "2027-01-10", None),
        (Workdays("US", weekend=(6,)), "2027-01-09", None),
        (Workdays("US", workdays=(date(2027, 1, 1),)), "2027-01-01", None),
        (Workdays("CN", holidays=(date(2026, 2, 14),)), "2026-02-14", "a listed holiday"),
        (Workdays(), "2027-01-10", "Sunday"),
        (Workdays(weekend=()), "2027-01-10", None),
    ],
)
def test_a_day_off_has_its_reason(calendar, day, reason):
    calendar.check()
    assert calendar.day_off(date.fromisoformat(day)) == reason


@pytest.mark.parametrize(
    ("country", "year"), [("CN", 2060), ("RU", 2060), ("IN", 2090), ("US", 2500), ("DE", 1901)]
)
def test_an_unknown_year_is_not_guessed_until_the_user_vouches_for_it(country, year):
    day = date.fromisocalendar(year, 30, 3)
    with pytest.raises(Invalid, match=rf"{country} in {year} are not known.*years: \[{year}\]"):
        Workdays(country).day_off(day)
    assert Workdays(country, years=(year,)).day_off(day) is None


def test_a_vouched_year_keeps_the_statutory_holidays():
    assert Workdays("CN", years=(2060,)).day_off(date(2060, 10, 1)) == "National Day"


def test_a_calendar_of_listed_years_knows_no_others():
    with pytest.raises(Invalid, match="2028"):
        Workdays(years=(2027,)).day_off(date(2028, 1, 3))


@pytest.mark.parametrize(
    ("calendar", "advice"),
    [
        (Workdays("Chna"), "Did you mean 'CHINA'"),
        (Workdays("utils"), "unknown country"),
        (Workdays("DE", "Bayren"), "Did you mean 'Bayern'"),
        (Workdays(subdivision="BY"), "needs a country"),
        (Workdays(weekend=(7,)), "out of range"),
        (Workdays(weekend=tuple(range(7))), "every day"),
        (Workdays(holidays=(date(2027, 1, 4),), workdays=(date(2027, 1, 4),)), "both"),
    ],
)
def test_a_bad_calendar_is_refused_with_the_fix(calendar, advice):
    with pytest.raises(Invalid, match=advice):
        calendar.check()
