"""Names: of the actions; and of jobs, topics, apps and channels. Handlers' processes import it."""

import re
import unicodedata
from keyword import iskeyword

from antline.errors import Invalid

ACTIONS = ("handler", "lambda", "http", "command", "prompt", "sql")
"""Each is a key of a job, and a module in `actions`."""
MAX_NAME = 100
REMINDER_PREFIX = "rem-"

_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME - 1}}}")


def attribute(key: str) -> str:
    """A key, as the name of a field or a module."""
    return f"{key}_" if iskeyword(key) else key


def check_name(kind: str, text: str) -> str:
    """The name, trimmed, in the letter case that it was given in."""
    name = unicodedata.normalize("NFC", text.strip())
    # Scripts such as Devanagari and Thai spell with marks, which \w leaves out.
    letters = name if name.isascii() else "".join(map(_mark_as_letter, name))
    if not _NAME.fullmatch(letters):
        raise Invalid(
            f"The {kind}'s name must be 1 to {MAX_NAME} letters, digits, '-', '_' or '.', with no "
            "spaces, and start with a letter or digit, as in daily-report."
        )
    return name


def is_reminder(name: str) -> bool:
    """Whether a job's name has the form of a reminder's id, such as rem-7k3f."""
    return re.fullmatch(rf"{REMINDER_PREFIX}[0-9][a-z0-9]{{3}}", name.lower()) is not None


def _mark_as_letter(character: str) -> str:
    return "a" if unicodedata.category(character) in ("Mn", "Mc") else character
