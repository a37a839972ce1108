"""What is wrong with a file, in words that give the place and the fix."""

import re
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from antline.errors import Invalid
from antline.spec.keys import BadKey, fold
from antline.text import suggest

LONGEST_SHOWN = 80

# Values under these keys may hold a credential, even by mistake.
_PRIVATE = {"url", "headers", "body", "env", "connection", "command", "input", "event"}

_FIXES = {
    "missing": "It is missing. Add it.",
    "string_type": "It takes text. Quote a value that starts with '{{' or '[', or holds ': '.",
    "string_too_short": "It is empty. Give it a value.",
    "too_short": "It is empty. Give it a value.",
    "int": "It takes a whole number.",
    "float": "It takes a number.",
    "finite": "It takes a number.",
    "bool": "It takes true or false.",
    "greater_than": "It must be more than {gt:g}.",
    "greater_than_equal": "It must be at least {ge:,}.",
    "less_than_equal": "It must be at most {le:,.0f}.",
    "tuple": "It takes a list, as in [a, b].",
    "dict": "It takes a mapping, as in {{key: value}}.",
    "model": "It takes a mapping, as in {{key: value}}.",
}


@dataclass(frozen=True, slots=True)
class Problem:
    """`message` is complete without `key`, and `job` is the job that the problem stops."""

    file: str
    line: int | None
    key: str | None
    job: str | None
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.message}"

    @classmethod
    def of(cls, fault: BadKey, file: str, line: int | None, job: str | None) -> Self:
        key = ".".join(map(_show_key, fault.path)) or None
        fix, value = str(fault), _show_value(fault)
        if value is None:
            message = f"{key}: {fix}" if key else fix
        else:
            fix = f"It{fix.removeprefix(value)}" if fix.startswith(f"{value} ") else fix
            message = f"{key} = {value} is invalid. {fix[:1].upper()}{fix[1:]}"
        return cls(file, line, key, job, message)


class Broken(Invalid):
    """A file that cannot be used, with all that is wrong in it."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems


def faults(error: BadKey | ValidationError) -> list[BadKey]:
    if isinstance(error, BadKey):
        return [error]
    details = error.errors(include_url=False)
    return [_fault(each) for each in details if each["type"] != "default_factory_not_called"]


def _fault(error: ErrorDetails) -> BadKey:
    path = tuple(part for part in error["loc"] if part != "[key]")
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, BadKey):
        return BadKey(path + cause.path, str(cause), cause.value)
    if cause is not None:
        fix = str(cause)
    elif kind == "literal_error":
        choices = re.findall("'(.*?)'", context["expected"])
        fix = f"It takes {context['expected']}.{suggest(str(value)[:LONGEST_SHOWN], choices)}"
    elif template := _FIXES.get(kind) or _FIXES.get(kind.partition("_")[0]):
        fix = template.format(**context)
    else:
        fix = f"{error['msg']}."
    return BadKey(path, fix, value)


def _show_key(part: str | int) -> str:
    # A slip such as `url:https://...` makes a key out of a secret.
    word = re.match(r"[\w .-]*", text := str(part))
    start = word[0] if word else ""
    return text if start == text and len(text) <= 40 else f"{start[:20]}..."


def _show_value(fault: BadKey) -> str | None:
    value = fault.value
    if not isinstance(value, str | int | float) or "://" in str(value):
        return None
    if fault.path[-1:] == ("http",) or _PRIVATE.intersection(map(fold, fault.path)):
        return None
    if isinstance(value, str):
        return repr(value if len(value) <= LONGEST_SHOWN else f"{value[:LONGEST_SHOWN]}...")
    return repr(value)
