"""`lambda: NAME_OR_ARN`"""

import base64
import logging
import random
import re
import time
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, ValidationError, convert, json

from antline.actions import Handler, results
from antline.errors import Invalid
from antline.runner.context import Context, Failed, Later, Permanent
from antline.spec.secrets import scrub

if TYPE_CHECKING:
    from antline.spec.job import Job
    from antline.spec.settings import Settings

RESERVED = "antline"
LONGEST = 900
"""Seconds that Lambda lets a function run."""
START_UP = 15
"""Seconds before a function's timeout starts to count: the connection, and 10 to initialise."""
THROTTLED = ("TooManyRequestsException", "EC2ThrottledException")

_NAME = re.compile(
    r"(arn:aws[a-z-]*:lambda:(?P<region>[a-z0-9-]+):)?(\d{12}:function:)?[\w.-]+(:[\w$.-]+)?",
    re.ASCII,
)


class Emit(Struct, forbid_unknown_fields=True):
    topic: str
    message: Any
    delay: str | float | None = None
    key: str | int | None = None
    app: str | None = None


class Wishes(Struct, forbid_unknown_fields=True):
    """What a function puts under the reserved key, in place of using the context."""

    emit: list[Emit] = []
    later: str | float | None = None
    permanent: str | None = None


def load(spec: dict[str, Any], folder: Path) -> Handler:
    name = spec["lambda"]
    region = _region(name)

    def call(event: Any, context: Context) -> Any:
        reply, payload = _invoke(name, region, event, context)
        if log := base64.b64decode(reply.get("LogResult", "")).decode(errors="replace"):
            print(scrub(log).rstrip("\n"))
        value = results.parse(payload or b"null")
        if reply.get("FunctionError"):
            raise _failure(name, value)
        if isinstance(value, dict) and (wishes := value.pop(RESERVED, None)) is not None:
            _grant(wishes, context)
        return results.fit(value)

    return call


def check(job: "Job", settings: "Settings", folder: Path) -> dict[str, str]:
    try:
        _region(job.lambda_ or "")
    except Invalid as error:
        return {"lambda": str(error)}
    return {}


def _region(name: str) -> str | None:
    """That of an ARN. It raises if the function cannot be called from here."""
    if not (match := _NAME.fullmatch(name)):
        raise Invalid(f"{name!r} is no Lambda function. Write NAME, NAME:ALIAS or its ARN.")
    if not find_spec("botocore"):
        raise Invalid("It needs boto3. Install antline[aws].")
    return match["region"]


def _invoke(
    name: str, region: str | None, event: Any, context: Context
) -> tuple[dict[str, Any], bytes]:
    from botocore import exceptions

    try:
        client = _client(region, LONGEST + 2 * START_UP)
        busy = _timeout(name, region, time.monotonic() // 60) + START_UP
        context.busy_for(busy)
        began = time.monotonic()
        reply = client.invoke(FunctionName=name, Payload=json.encode(event), LogType="Tail")
        return reply, reply["Payload"].read()
    except exceptions.ClientError as error:
        raise _refusal(name, client.meta.region_name, error.response) from None
    except (exceptions.HTTPClientError, exceptions.IncompleteReadError):
        left = max(0, began + busy - time.monotonic())
        raise Failed(f"The connection to {name} was lost. It may still be running.", left) from None
    except exceptions.ConnectionError as error:
        raise Failed(f"Lambda is out of reach: {error}") from None
    except exceptions.BotoCoreError as error:
        fix = "Set AWS_PROFILE, or AWS_DEFAULT_REGION and credentials."
        raise Failed(f"{name} cannot be invoked: {str(error).rstrip('.')}. {fix}") from None


@cache
def _client(region: str | None, patience: int) -> Any:
    import botocore.session
    from botocore.config import Config

    logging.getLogger("botocore.credentials").setLevel(logging.WARNING)  # Not the task's output.
    # By default botocore gives up on a reply after 60 s and tries again: a second run.
    config = Config(
        connect_timeout=5,
        read_timeout=patience,
        retries={"total_max_attempts": 1},
        tcp_keepalive=True,
    )
    return botocore.session.Session().create_client("lambda", region, config=config)


@lru_cache(maxsize=256)
def _timeout(name: str, region: str | None, minute: float) -> int:
    """The function's own, asked once a minute; or Lambda's limit, if we may not ask."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return int(_client(region, 5).get_function_configuration(FunctionName=name)["Timeout"])
    except (BotoCoreError, ClientError):
        return LONGEST


def _refusal(name: str, region: str, reply: dict[str, Any]) -> Exception:
    code, message = reply["Error"].get("Code", ""), reply["Error"].get("Message") or ""
    said = f"Lambda answered {code}: {message.rstrip('.')}."
    if code in THROTTLED:
        print(said)
        return Later(random.uniform(5, 15))
    if code == "ResourceNotFoundException":
        return Failed(f"There is no function {name} in {region}. Deploy it, or give its ARN.")
    if code == "AccessDeniedException":
        return Failed(f"{said} Allow lambda:InvokeFunction on {name}.")
    return Permanent(said) if code == "RequestTooLargeException" else Failed(said)


def _failure(name: str, error: Any) -> Failed:
    if isinstance(error, dict) and "errorMessage" in error:
        if isinstance(frames := error.get("stackTrace") or error.get("trace"), list):
            print("\n".join(results.as_text(frame) for frame in frames))
        error = f"{error.get('errorType', 'Error')}: {error['errorMessage']}"
    return Failed(results.quote_start(f"{name} failed", error))


def _grant(written: Any, context: Context) -> None:
    try:
        wishes = convert(written, Wishes)
        if wishes.permanent is not None:
            raise Permanent(wishes.permanent)
        if wishes.later is not None:
            raise Later(wishes.later)
        for each in wishes.emit:
            key = None if each.key is None else str(each.key)
            context.emit(each.topic, each.message, each.delay, key, each.app)
    except (ValidationError, Invalid) as error:
        # The work was done, and doing it again would bring the same reply.
        raise Permanent(
            f"The reply's {RESERVED!r} key is wrong: {str(error).rstrip('.')}. "
            "It takes `emit` (a list of {topic, message}), `later` and `permanent`."
        ) from None
