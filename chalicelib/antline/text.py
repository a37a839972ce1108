"""Text from people and for them."""

from collections.abc import Iterable
from difflib import get_close_matches
from io import BytesIO, TextIOWrapper
from json import detect_encoding

MAX_KEY_PART = 240


def decode(data: bytes) -> str:
    """A file in any form of Unicode, with or without a BOM, and with any line endings."""
    return TextIOWrapper(BytesIO(data), detect_encoding(data)).read()


def storable(text: str) -> str:
    """Without lone surrogates, which are not UTF-8."""
    return text.encode(errors="replace").decode()


def key_part(typed: str | None) -> str:
    """What somebody typed, as something that any store takes in a key."""
    return storable((typed or "").strip()[:MAX_KEY_PART])


def shorten(text: str, limit: int) -> str:
    """The start of a text, in about `limit` bytes, with a mark where it was cut."""
    data = text.encode(errors="replace")
    return data[:limit].decode(errors="ignore") + ("…" if len(data) > limit else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest(word: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the nearest known name, or nothing if none is near."""
    names = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), names, n=1)
    return f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
