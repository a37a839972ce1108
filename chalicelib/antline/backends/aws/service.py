"""A client of AWS that tries again where that may help, and whose errors give a fix."""

import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from antline.backends.aws.deployment import Deployment
from antline.errors import AntlineError, Invalid, Refused, Unavailable

try:
    import botocore.loaders
    import botocore.session
    from botocore import exceptions
    from botocore.config import Config
except ModuleNotFoundError as error:
    raise Invalid("AWS needs boto3 and Chalice. Run: pip install boto3 chalice") from error

Work = TypeVar("Work")
Answer = TypeVar("Answer")

# Few and short, because a worker has timeouts to enforce between its tries.
TRIES = 4
CONNECT_SECONDS, READ_SECONDS = 2, 5
CONNECTIONS = 16

PASSING = re.compile(
    "Throttl|LimitExceeded|ThroughputExceeded|TooMany|Transaction(ConflictException|InProgress)"
)
DENIED = re.compile("AccessDenied|Unauthorized")
UNKNOWN_CALLER = re.compile("UnrecognizedClient|InvalidClientTokenId|ExpiredToken|Signature")
MISSING = re.compile("NotFound|NonExistent|DoesNotExist")
SIGN_IN = "Sign in (`aws sso login`), or set AWS_PROFILE."

_creating = threading.Lock()


class Rejected(Refused):
    """An answer from AWS that trying again would not change."""

    def __init__(self, message: str, reply: dict[str, Any]) -> None:
        super().__init__(message)
        self.reply = reply
        self.code: str = reply["Error"].get("Code", "")


class Missing(Rejected):
    """The resource does not exist."""


class Service:
    """One AWS service, connected at its first call. Safe to share between threads."""

    def __init__(
        self, name: str, deployment: Deployment | None = None, patience: int = READ_SECONDS
    ) -> None:
        self._name = name
        self._deployment = deployment
        self._patience = patience
        self._client: Any = None
        self._session = _session()

    def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """Make a call, again if the trouble may pass. It must be safe to repeat."""
        for _ in tries():
            try:
                reply: dict[str, Any] = getattr(self.client, operation)(**parameters)
                return reply
            except (exceptions.ClientError, exceptions.BotoCoreError) as error:
                failure = self._explain(error)
                if not isinstance(failure, Unavailable):
                    raise failure from error
        raise failure

    def listing(self, operation: str, field: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        """The entries on every page of an answer that goes on by `NextToken`."""
        while True:
            reply = self.call(operation, **parameters)
            yield from reply[field]
            if not reply.get("NextToken"):
                return
            parameters["NextToken"] = reply["NextToken"]

    @property
    def client(self) -> Any:
        with _creating:  # A botocore session is not thread-safe; its clients are.
            if self._client is None:
                # botocore's own retries pause for seconds, and skip cancelled transactions.
                config = Config(
                    connect_timeout=CONNECT_SECONDS,
                    read_timeout=self._patience,
                    retries={"total_max_attempts": 1},
                    max_pool_connections=CONNECTIONS,
                    tcp_keepalive=True,
                )
                self._client = self._session.create_client(self._name, config=config)
            return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _explain(self, error: Exception) -> AntlineError:
        ours = self._deployment
        where = f"{self._name} for {ours.store}" if ours else self._name
        match error:
            case exceptions.NoRegionError():
                return Invalid("No AWS region is set. Set AWS_DEFAULT_REGION, or AWS_PROFILE.")
            case exceptions.ConnectionError() | exceptions.HTTPClientError():
                return Unavailable(f"{where} is out of reach: {error}")
            case exceptions.ChecksumError() | exceptions.IncompleteReadError():
                return Unavailable(f"{where} sent a damaged reply: {error}")
            case exceptions.ParamValidationError():
                return Invalid(f"{where} cannot take this: {error}")
            case exceptions.BotoCoreError():
                return Refused(f"There are no usable AWS credentials: {error}. {SIGN_IN}")
        reply: dict[str, Any] = error.response  # type: ignore[attr-defined]
        code = reply["Error"].get("Code", "")
        reasons = " ".join(
            reason.get("Code", "") for reason in reply.get("CancellationReasons", [])
        )
        said = f"{where} answered {code}: {reply['Error'].get('Message', '').rstrip('.')}."
        if reply["ResponseMetadata"]["HTTPStatusCode"] >= 500 or PASSING.search(code + reasons):
            return Unavailable(said)
        if MISSING.search(code):
            fix = f"Check the region ({self._client.meta.region_name})"
            fix += f", or run `antline deploy --stage {ours.stage}`" if ours else ""
            return Missing(f"{said} {fix}.", reply)
        if DENIED.search(code):
            return Rejected(f"{said} Allow that action in IAM, or use another profile.", reply)
        return Rejected(f"{said} {SIGN_IN}" if UNKNOWN_CALLER.search(code) else said, reply)


def tries() -> Iterator[int]:
    """Count the tries at something, with a growing random pause between them."""
    for attempt in range(TRIES):
        if attempt:
            time.sleep(random.random() * 0.025 * 2**attempt)
        yield attempt


def at_once(call: Callable[[Work], Answer], work: Sequence[Work]) -> list[Answer]:
    """Make calls side by side. None is in flight afterwards, when Lambda may freeze us."""
    if len(work) <= 1:
        return [*map(call, work)]
    with ThreadPoolExecutor(CONNECTIONS) as threads:
        return [*threads.map(call, work)]


def _session() -> Any:
    """A session for the present environment. All share what they have parsed of AWS's models."""
    session = botocore.session.Session()
    session.register_component("data_loader", _loader())
    return session


@cache
def _loader() -> Any:
    return botocore.loaders.create_loader()
