"""Keys as people type them, and the fault that names one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from antline.errors import Invalid
from antline.text import suggest

KeyPath = tuple[str | int, ...]


class BadKey(Invalid):
    """A fault at a key. `value` is set where the value is what is wrong."""

    def __init__(self, path: KeyPath, fix: str, value: object = None) -> None:
        super().__init__(fix)
        self.path = path
        self.value = value


@contextmanager
def at_key(key: str, value: object = None) -> Iterator[None]:
    """Blame this key for whatever is invalid inside."""
    try:
        yield
    except Invalid as error:
        raise BadKey((key,), str(error), value) from None


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
    )


class Section(Model):
    """A mapping whose keys may be in any letter case, or left empty."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        return tidy(data, keys_of(cls)) if isinstance(data, dict) else data


def fold(key: object) -> str:
    """One spelling for `retry_delay`, `Retry-Delay` and `retryDelay`."""
    return str(key).lower().replace("_", "").replace("-", "").replace(" ", "")


def spellings(keys: Iterable[str]) -> dict[str, str]:
    return {fold(key): key for key in keys}


@cache
def keys_of(model: type[BaseModel]) -> dict[str, str]:
    return spellings(field.alias or name for name, field in model.model_fields.items())


def tidy(data: dict[Any, Any], known: dict[str, str]) -> dict[str, Any]:
    """The mapping with each key in its right spelling, and without the empty ones."""
    tidied = {}
    for written, value in data.items():
        key = known.get(fold(written))
        if key is None:
            raise BadKey((written,), f"No such key.{_hint(str(written), known)}")
        if key in tidied:
            raise BadKey((written,), f"It repeats {key!r} in another spelling. Keep one.")
        if value is not None and not (isinstance(value, str) and not value.strip()):
            tidied[key] = value
    return tidied


# What other schedulers call our keys, where the nearest spelling would not find them.
_SYNONYMS = {"cron": "schedule", "every": "schedule", "tz": "timezone", "enabled": "paused"}


def _hint(word: str, known: dict[str, str]) -> str:
    if ":" in word:
        return " Put a space after the colon."
    if (synonym := _SYNONYMS.get(fold(word))) in known:
        word = str(synonym)
    return suggest(word, known.values()) or f" The keys are {', '.join(known.values())}."
