"""Templates, filled in from the context: a job's `event` may have replaced the event."""

from typing import cast
from zoneinfo import ZoneInfo

from msgspec import json

from antline.runner.context import Context
from antline.timing import templates
from antline.timing.instants import instant
from antline.timing.templates import Escape


def fill(template: str, context: Context, message: Escape = str, time: Escape = str) -> str:
    """The text, with each kind of value escaped in its own way."""
    first, *rest = pieces(template, context, time)
    return message(message_text(context)).join([first, *rest]) if rest else first


def pieces(template: str, context: Context, time: Escape = str) -> list[str]:
    """The text with its times, split at each {Message} if the task has messages."""
    zone = cast(ZoneInfo, context.time.tzinfo)
    start = instant(context.start or context.time)
    end = instant(context.end) if context.end else None
    if "{Message}" in template and context.messages is not None:
        return templates.pieces(template, zone, start, end, time)
    return [templates.render(template, zone, start, end, time)]


def message_text(context: Context) -> str:
    messages = context.messages or ()
    return ",".join(m if isinstance(m, str) else json.encode(m).decode() for m in messages)
