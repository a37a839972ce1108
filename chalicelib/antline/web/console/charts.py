"""A job's trend as bars. Heights are in hundredths of the tallest, for an SVG to stretch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from antline.operations.trends import Bucket, Spread, Trend
from antline.text import counted
from antline.timing.wording import length_in_words
from antline.web.console.wording import took

SLIVER = 2.0
"""The least height, so that a small value is not taken for none."""


class Bar(NamedTuple):
    start: int
    height: float
    most: float
    words: str


class Chart(NamedTuple):
    title: str
    summary: str
    peak: str
    bars: list[Bar]


def draw(trend: Trend) -> list[Chart]:
    charts = (
        _times("Duration", trend, lambda bucket: bucket.duration),
        _throughput(trend),
        _times("Lateness", trend, lambda bucket: bucket.lateness),
    )
    return [*filter(None, charts)]


def _times(title: str, trend: Trend, pick: Callable[[Bucket], Spread | None]) -> Chart | None:
    def words(spread: Spread) -> str:
        return f"median {took(spread.median / 1000)}, longest {took(spread.most / 1000)}"

    if (whole := pick(trend.whole)) is None:
        return None
    bars = _bars(trend, [pick(bucket) for bucket in trend.buckets], words)
    return Chart(title, f"median {took(whole.median / 1000)}", took(whole.most / 1000), bars)


def _throughput(trend: Trend) -> Chart:
    has_items = trend.whole.items > 0
    noun = "item" if has_items else "task"
    amounts = [bucket.items if has_items else bucket.tasks for bucket in trend.buckets]
    spreads = [Spread(amount, amount) if amount > 0 else None for amount in amounts]
    return Chart(
        "Throughput",
        f"{counted(sum(amounts), noun)} in all",
        f"{max(amounts):,} every {length_in_words(trend.length)}",
        _bars(trend, spreads, lambda spread: counted(spread.most, noun)),
    )


def _bars(
    trend: Trend, spreads: Sequence[Spread | None], words: Callable[[Spread], str]
) -> list[Bar]:
    top = max((spread.most for spread in spreads if spread), default=0) or 1

    def height(value: int) -> float:
        return max(SLIVER, round(100 * value / top, 1))

    return [
        Bar(bucket.start, height(spread.median), height(spread.most), words(spread))
        if spread
        else Bar(bucket.start, 0, 0, "none")
        for bucket, spread in zip(trend.buckets, spreads, strict=True)
    ]
