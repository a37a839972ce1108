"""The kinds of value that keys take, each read from the ways that people write it."""

import json
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, GetPydanticSchema, StringConstraints
from pydantic_core import core_schema

from antline.errors import Invalid
from antline.spec.names import check_name
from antline.timing.durations import Duration
from antline.timing.quiet import Quiet

MAX_JSON_BYTES = 32 * 1024
MAX_JOB_BYTES = 128 * 1024
MAX_DEPTH = 32


def named(kind: str) -> AfterValidator:
    return AfterValidator(partial(check_name, kind))


def one_of(words: Iterable[str]) -> GetPydanticSchema:
    """A `Literal` whose words stand in a table."""
    return GetPydanticSchema(lambda source, handler: core_schema.literal_schema([*words]))


def _one_or_many(value: Any) -> Any:
    if isinstance(value, str):
        value = [part.strip() for part in re.split("[,，]", value)]
    elif isinstance(value, dict | int):
        value = [value]
    return [item for item in value if item not in (None, "")] if isinstance(value, list) else value


def is_off(value: Any) -> bool:
    """Only this word cancels a default: `no` is Norway's code."""
    return isinstance(value, str) and value.strip().lower() == "off"


def _word(value: Any) -> Any:
    return re.sub("[_ ]", "-", value.strip().lower()) if isinstance(value, str) else value


def too_deep(value: Any, room: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    if not isinstance(value, dict | list | tuple):
        return False
    return room == 0 or any(too_deep(item, room - 1) for item in items)


def _small_json(value: Any) -> Any:
    if too_deep(value, MAX_DEPTH):
        raise Invalid(f"It is nested over {MAX_DEPTH} deep. Flatten it.")
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError):
        raise Invalid("It must be JSON: text, finite numbers, lists and mappings.") from None
    if size > MAX_JSON_BYTES:
        raise Invalid(
            f"It is {size:,} bytes as JSON, and the limit is {MAX_JSON_BYTES // 1024} KB. "
            "Keep the data elsewhere, and pass its address."
        )
    return json.loads(text)


def _as_text(kind: type, parse: Callable[[str], Any]) -> GetPydanticSchema:
    """A type that is written, and stored, as text. Thousands of jobs share a few values."""
    cached = lru_cache(maxsize=1024)(parse)
    schema = core_schema.no_info_wrap_validator_function(
        lambda value, text: value if isinstance(value, kind) else cached(text(value)),
        core_schema.str_schema(coerce_numbers_to_str=True),
        serialization=core_schema.to_string_ser_schema(when_used="always"),
    )
    return GetPydanticSchema(lambda source, handler: schema.copy())


def _positive(duration: Duration) -> Duration:
    if duration.ms <= 0:
        raise Invalid("It must be longer than zero, as in 30s.")
    return duration


AnyCase = BeforeValidator(_word)
OneOrMany = BeforeValidator(_one_or_many)
OrOff = BeforeValidator(lambda value: None if is_off(value) else value)
Lower = AfterValidator(str.lower)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Json = Annotated[Any, AfterValidator(_small_json)]
Wait = Annotated[Duration, _as_text(Duration, Duration.parse)]
Length = Annotated[Wait, AfterValidator(_positive)]
QuietHours = Annotated[Quiet, _as_text(Quiet, Quiet.parse)]
