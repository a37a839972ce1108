"""Making what a program or a server answered fit to store: no secrets, and not too long."""

from typing import Any

from msgspec import DecodeError, json

from antline.runner.protocol import MAX_ERROR, MAX_RESULT
from antline.spec.secrets import scrub
from antline.text import shorten

ROOM = MAX_RESULT - 1024
"""For an answer, as JSON. The rest is for the keys around it."""
QUOTED = MAX_ERROR * 3 // 4
"""Bytes of an answer in an error."""
CUT = "\n[the rest was dropped]"


def parse(data: bytes) -> Any:
    """The JSON value, or else the text."""
    try:
        return _scrubbed(json.decode(data))
    except (DecodeError, UnicodeError, RecursionError):
        return scrub(data.decode(errors="replace"))


def as_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.encode(value).decode()


def cut(text: str, room: int = ROOM) -> str:
    """The text, or as much of its start as takes `room` bytes as JSON, and a mark."""
    kept = text
    while (size := len(json.encode(kept))) > room:
        kept = kept[: len(kept) * room // size]
    return text if kept == text else kept + CUT


def fit(value: Any) -> Any:
    """A value that is too large becomes text, and keeps its `digest` and `count`."""
    if isinstance(value, str):
        return cut(value)
    if len(json.encode(value)) <= ROOM:
        return value
    return {**summary(value), "text": cut(as_text(value), ROOM // 2)}


def summary(value: Any) -> dict[str, Any]:
    """The keys that the engine reads from a result."""
    found: dict[str, Any] = {}
    if isinstance(value, dict):
        if value.get("digest") is not None:
            found["digest"] = cut(as_text(value["digest"]), ROOM // 3)
        if type(value.get("count")) is int and abs(value["count"]) < 2**53:
            found["count"] = value["count"]
    return found


def quote_start(what: str, value: Any) -> str:
    text = shorten(as_text(value), QUOTED)
    return f"{what}: {text}" if text else f"{what}."


def quote_end(what: str, text: str) -> str:
    data = text.strip().encode()
    end = ("…" if len(data) > QUOTED else "") + data[-QUOTED:].decode(errors="ignore")
    return f"{what}: {end}" if end else f"{what}."


def _scrubbed(value: Any) -> Any:
    """String by string, since JSON's escapes would hide a secret in the encoded text."""
    if isinstance(value, dict):
        return {scrub(key): _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(item) for item in value]
    return scrub(value) if isinstance(value, str) else value
