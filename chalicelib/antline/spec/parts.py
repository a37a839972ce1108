"""The larger values inside a job: `http`, `command`, `env`, `source` and `deliver`."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from antline.errors import Invalid
from antline.spec.keys import BadKey, Section, at_key
from antline.spec.names import check_name
from antline.spec.secrets import Secret
from antline.spec.values import AnyCase, Json, OneOrMany, Text, named
from antline.timing.instants import find_zone, parse_time

USE_A_REFERENCE = (
    "Jobs are stored in the ledger, so write env:NAME or ssm:/path here, and put the whole value "
    "there."
)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CREDENTIAL = re.compile(
    r"(?!(x-)?idempotency-key$)(.*[-_])?(authorization|cookie|(api)?key|token|secret|password)",
    re.IGNORECASE,
)


def _keep_reference(text: str) -> str:
    secret = Secret(text)
    return str(secret) if secret.is_reference else text


def _connection(text: str) -> str:
    if ":" in text:
        raise Invalid(
            "It takes a name. Put the URL under `connections` in antline.yaml, as in "
            'shop: "env:SHOP_DATABASE_URL", and write `connection: shop` here.'
        )
    return check_name("connection", text)


def check_url(text: str) -> str:
    if not re.match(r"https?://[^/\s]", text, re.IGNORECASE):
        raise Invalid("It must start with https:// or http://, or be env:NAME or ssm:/path.")
    return text


def _job_url(text: str) -> str:
    if Secret(text).is_reference:
        return _keep_reference(text)
    if re.match(r"\w+://[^/?#:]*:[^/?#]+@", text):
        raise Invalid(f"It holds a password. {USE_A_REFERENCE}")
    return check_url(text)


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _HEADER.fullmatch(name) or re.search(r"[\r\n\0]", value):
            raise BadKey((name,), "A header is a name such as X-Team, and one line of text.")
        if _CREDENTIAL.fullmatch(name) and not Secret(value).is_reference:
            raise BadKey((name,), f"It is a credential. {USE_A_REFERENCE}")
    return headers


def _variables(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not re.fullmatch(r"[\w.-]+", name):
            raise BadKey((name,), "Write each variable as NAME: value.")
    return variables


def _argument(value: Any) -> Any:
    if isinstance(value, str) and "\0" in value:
        raise Invalid("A program cannot be given a NUL character. Remove it.")
    return "" if value is None else value


def _command(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    words = value if isinstance(value, list | tuple) else [value]
    words = [_argument(word) for word in words]
    if not words or words[0] == "":
        raise Invalid("It is empty. Say what to run.")
    try:
        return read(value)
    except ValueError:  # Pydantic would report the fault once for each of the two forms.
        raise Invalid(
            "Write a shell line, or a list of words; quote a word that starts with '{'."
        ) from None


def _delivery(value: Any, read: ValidatorFunctionWrapHandler) -> Any:
    try:
        return read(value)
    except ValueError:
        raise Invalid(
            "List names of channels in antline.yaml, {type: file} or {type: chatnode}."
        ) from None


Argument = Annotated[str, BeforeValidator(_argument)]
Command = Annotated[str | tuple[Argument, ...], WrapValidator(_command)]
Referable = Annotated[Argument, AfterValidator(_keep_reference)]  # Read by `secrets.resolve`.
Variables = Annotated[dict[str, Referable], AfterValidator(_variables)]
Connection = Annotated[Text, AfterValidator(_connection)]


class Http(Section):
    """A request. `http: URL` is short for `http: {url: URL}`."""

    url: Annotated[Text, AfterValidator(_job_url)] = Field(
        description="The address, which may hold templates; or a reference to it."
    )
    method: Annotated[
        Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
        BeforeValidator(lambda value: str(value).strip().upper()),
    ] = Field(default="POST", description="The request's method.")
    headers: Annotated[dict[str, Referable], AfterValidator(_headers)] = Field(
        default={}, description="Text, or env:NAME or ssm:/path. A credential must be a reference."
    )
    body: Json = Field(
        default=None, description="Text or JSON, with templates. By default, the event."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class Source(Section):
    """The rows of a window, which the handler gets page by page."""

    connection: Connection = Field(description="A connection in antline.yaml.")
    table: Text = Field(description="The table or view, with its schema if it has one.")
    by: Text = Field(description="The column that places a row in time.")
    where: Text | None = Field(
        default=None, description="A SQL condition that rows must also meet."
    )
    batch: int = Field(default=1000, ge=1, le=100_000, description="Rows in a page.")
    key: Text | None = Field(
        default=None, description="A unique column that orders ties. By default, the primary key."
    )
    epoch: Text | None = Field(
        default=None,
        description="Makes `by` a snowflake id: milliseconds since this time (UTC, or a number "
        "of milliseconds since 1970), shifted left by 22 bits.",
    )

    @cached_property
    def epoch_ms(self) -> int | None:
        """None unless `by` is a snowflake id."""
        if self.epoch is None:
            return None
        if re.fullmatch(r"0|[0-9]{12,13}", self.epoch):
            return int(self.epoch)
        return parse_time(self.epoch, find_zone("UTC"))

    @model_validator(mode="after")
    def _check_epoch(self) -> Self:
        with at_key("epoch", self.epoch):
            _ = self.epoch_ms
        return self


class Delivery(Section):
    """A place for digests that is not a named channel."""

    type: Annotated[Literal["file", "chatnode"], AnyCase] = Field(
        description="`file` writes under .antline/runs; `chatnode` is the default channel."
    )


Deliveries = Annotated[
    tuple[Annotated[str, named("channel")] | Delivery, ...], OneOrMany, WrapValidator(_delivery)
]
