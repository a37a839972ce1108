"""Working days: a country's calendar, the user's own, or one on top of the other."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from antline.errors import Invalid
from antline.text import suggest
from antline.timing.fields import WEEKDAY_NAMES
from antline.timing.instants import tidy

if TYPE_CHECKING:
    from holidays import HolidayBase

# These swap days off with weekends every year, by a decree of the autumn before. For a later year
# than it has a decree for, the holidays package answers all the same, and wrongly.
_BY_DECREE = ("BY", "CN", "RU")
# Their lunar festivals come from tables that are shorter than the range the package declares.
_TABLED_YEARS = {"IN": range(2001, 2036)}


@dataclass(frozen=True, slots=True)
class Workdays:
    country: str | None = None
    subdivision: str | None = None
    weekend: tuple[int, ...] | None = None  # 0 is Monday. None is the country's, or Sat and Sun.
    holidays: tuple[date, ...] = ()
    workdays: tuple[date, ...] = ()
    years: tuple[int, ...] = ()  # Those for which the user vouches that the lists are complete.

    def check(self) -> None:
        if self.country:
            _country(self.country, self.subdivision)
        elif self.subdivision:
            raise Invalid(f"the subdivision {self.subdivision!r} needs a country. Add `country`.")
        if not set(self.weekend or ()) <= set(range(7)):
            raise Invalid("a weekend day is out of range. Use 0 for Monday to 6 for Sunday.")
        if len(set(self.weekend or ())) == 7 and not self.workdays:
            raise Invalid("every day is a weekend day. Shorten `weekend`, or list `workdays`.")
        if both := set(self.holidays) & set(self.workdays):
            raise Invalid(f"{min(both)} is in both `holidays` and `workdays`. Remove one of them.")

    def day_off(self, day: date) -> str | None:
        """Why this is not a working day, or None if it is one."""
        if day in self.workdays:
            return None
        public = self._public(day.year)
        name: str | None = public.get(day) if public is not None else None
        if name or day in self.holidays:
            return name or "a listed holiday"
        if public is not None and day in public.weekend_workdays:
            return None
        if self.weekend is None and public is not None:
            is_weekend = public.is_weekend(day)
        else:
            is_weekend = day.weekday() in ((5, 6) if self.weekend is None else self.weekend)
        return WEEKDAY_NAMES[day.isoweekday() % 7] if is_weekend else None

    def _public(self, year: int) -> "HolidayBase | None":
        if not self.country:
            if self.years and year not in self.years:
                raise Invalid(
                    f"the calendar does not know the working days of {year}."
                    f" Add that year's `holidays` and `workdays` to it, and {year} to its `years`."
                )
            return None
        code, subdivision, known = _country(self.country, self.subdivision)
        if year not in known and year not in self.years:
            raise Invalid(
                f"the working days of {code} in {year} are not known: the holidays package has"
                f" {known[0]} to {known[-1]}. Upgrade it (pip install -U holidays), or define a"
                f" calendar in the settings with `country: {code}`, that year's `holidays` and"
                f" `workdays`, and `years: [{year}]`."
            )
        return _calendar(code, subdivision, year, year in known)


@lru_cache(maxsize=256)
def _calendar(code: str, subdivision: str | None, year: int, known: bool) -> "HolidayBase":
    from holidays import country_holidays

    # A day swapped across the new year is filed under the neighbouring year. Without `expand`
    # a look-up changes nothing, so threads can share the result.
    years = range(year - 1, year + 2)
    if code in _TABLED_YEARS:
        years = range(year, year + known)  # Outside its tables the package only warns.
    return country_holidays(
        code, subdivision, years, expand=False, observed=known, language="en_US"
    )


@lru_cache(maxsize=256)
def _country(country: str, subdivision: str | None) -> tuple[str, str | None, range]:
    """The country and subdivision as the package spells them, and the years that it knows."""
    from holidays import country_holidays
    from holidays.registry import COUNTRIES

    codes = {name.upper(): names[1] for names in COUNTRIES.values() for name in names}
    wanted = re.sub(r"[ _]", "", tidy(country)).upper()[:60]
    if wanted not in codes:
        raise Invalid(
            f"unknown country {country[:60]!r}.{suggest(wanted, codes)}"
            " Use an ISO 3166 code, such as CN, DE or US."
        )
    code = codes[wanted]
    rules = country_holidays(code)
    known = _TABLED_YEARS.get(code, range(rules.start_year, rules.end_year + 1))
    if code in _BY_DECREE:
        known = range(known.start, max(getattr(rules, "special_public_holidays")) + 1)  # noqa: B009
    if subdivision is None:
        return code, None, known
    names = {name.upper(): name for name in (*rules.subdivisions, *rules.subdivisions_aliases)}
    if tidy(subdivision).upper() not in names:
        raise Invalid(
            f"{code} has no subdivision {subdivision[:60]!r}.{suggest(subdivision, names.values())}"
            f" It has: {', '.join(rules.subdivisions) or 'none'}."
        )
    return code, names[tidy(subdivision).upper()], known
