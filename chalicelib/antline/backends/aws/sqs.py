"""The queue in SQS: a message for each wake, delayed until its time."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from msgspec import json

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Service, at_once, tries
from antline.backends.doorbell import Doorbell
from antline.backends.ports import Wake
from antline.errors import Unavailable

MESSAGES_PER_CALL = 10
MAX_DELAY_SECONDS = 900


class SqsQueue:
    def __init__(self, deployment: Deployment) -> None:
        self._name = deployment.resource("wakes")
        self._sqs = Service("sqs", deployment)
        self._doorbell = Doorbell()

    def send(self, wakes: Sequence[Wake], now: int) -> None:
        self._doorbell.send(wakes, now)
        entries = [_entry(str(n), wake, now) for n, wake in enumerate(wakes)]
        starts = range(0, len(entries), MESSAGES_PER_CALL)
        at_once(self._send, [entries[start : start + MESSAGES_PER_CALL] for start in starts])

    def listen(self, ring: Callable[[], None]) -> None:
        """Only for the wakes that this process sends: the messages are Lambda's to receive."""
        self._doorbell.listen(ring)

    @cached_property
    def _url(self) -> str:
        return str(self._sqs.call("get_queue_url", QueueName=self._name)["QueueUrl"])

    def _send(self, entries: list[dict[str, Any]]) -> None:
        for _ in tries():
            reply = self._sqs.call("send_message_batch", QueueUrl=self._url, Entries=entries)
            failed = {failure["Id"]: failure["Code"] for failure in reply.get("Failed", [])}
            entries = [entry for entry in entries if entry["Id"] in failed]
            if not entries:
                return
        codes = ", ".join(sorted(set(failed.values())))
        raise Unavailable(f"The queue {self._name} did not take {len(entries)} wakes: {codes}.")


def read_wake(body: str) -> Wake:
    """The wake in a message. Raises `msgspec.DecodeError` for anything else."""
    return json.decode(body, type=Wake)


def _entry(name: str, wake: Wake, now: int) -> dict[str, Any]:
    seconds = -((now - wake.at) // 1000)  # Rounded up: an early wake would find nothing due.
    return {
        "Id": name,
        "MessageBody": json.encode(wake).decode(),
        "DelaySeconds": min(max(seconds, 0), MAX_DELAY_SECONDS),
    }
