"""Showing things to people: aligned text, in colour only on a terminal."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import east_asian_width

from antline.timing.durations import spoken
from antline.timing.instants import find_zone, from_iso, show

GREEN, RED, YELLOW, BLUE, DIM, BOLD = "32", "31", "33", "36", "2", "1"
COLOURS = {
    **dict.fromkeys(("completed", "active", "delivered", "add"), GREEN),
    **dict.fromkeys(("failed", "timeout", "error", "crashed", "unknown"), RED),
    **dict.fromkeys(("paused", "delayed", "skipped", "cancelled", "change", "remove"), YELLOW),
    **dict.fromkeys(("running", "ready", "waiting", "prepared", "starting"), BLUE),
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def paint(text: str, colour: str | None) -> str:
    if colour and sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        return f"\x1b[{colour}m{text}\x1b[0m"
    return text


def status(word: str) -> str:
    return paint(word, COLOURS.get(word))


def plain(text: str) -> str:
    """A job's text must not be able to move the cursor, or retitle the window."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def line(text: str | None) -> str:
    text = " ".join((text or "").split())
    return text if text.isprintable() else plain(text)


@lru_cache(maxsize=4096)
def when(time: str | None, zone: str) -> str:
    return "" if time is None else show(from_iso(time), find_zone(zone))


def seconds(duration: float | None) -> str:
    return "" if duration is None else spoken(round(duration * 1000))


def bar(fraction: float, cells: int = 20) -> str:
    full = int(fraction * cells)
    return f"{'█' * full}{'░' * (cells - full)} {int(fraction * 100)}%"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> None:
    """Empty columns are left out. On a terminal, the last is cut at the edge."""
    cells = [[line(cell) for cell in row] for row in rows]
    if not cells:
        print(empty)
        return
    used = [n for n in range(len(headings)) if any(row[n] for row in cells)]
    cells.insert(0, [heading.upper() for heading in headings])
    widths = {n: max(_width(row[n]) for row in cells) for n in used[:-1]}
    room = max(20, shutil.get_terminal_size().columns - sum(widths.values()) - 2 * len(widths))
    for number, row in enumerate(cells):
        last = row[used[-1]]
        if sys.stdout.isatty() and len(last) > room:
            last = last[: room - 1] + "…"
        words = [status(row[n]) + " " * (width - _width(row[n])) for n, width in widths.items()]
        print(paint("  ".join([*words, status(last)]).rstrip(), None if number else DIM))


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in text)
