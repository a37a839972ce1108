"""One deployment: its queue, its functions, and a meter of all that AWS would bill."""

import io
import json
import logging
import random
import sys
from collections import Counter, deque
from contextlib import contextmanager, redirect_stdout
from functools import partial
from math import ceil
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from antline.aws import release
from antline.aws.slicer import Slicer
from antline.aws.worker import QueueWorker
from antline.backends import connect
from antline.backends.aws.deployment import Deployment
from antline.backends.aws.service import Service
from antline.chat.sender import Sender
from antline.chat.transport import Reply
from antline.ledger import Ledger
from antline.operations.scope import Scope
from antline.runner.attempts import Attempts, forget_handlers
from antline.spec.settings import load_settings
from benchmarks.aws_model.dynamo import Dynamo
from benchmarks.aws_model.timeline import Bell, Machine, Timeline
from benchmarks.harness import HERE, scratch

START = 1_803_859_200_000
"""2027-03-01, at midnight."""
SECOND, MINUTE, HOUR = 1_000, 60_000, 3_600_000

SQS_MS, INVOKE_MS, CHAT_MS, COLD_START_MS = 10, 20, 200, 700
# The CPU that botocore and the engine spend, on a whole core.
CALL_CPU, ITEM_CPU, KILOBYTE_CPU = 1.0, 0.1, 0.1
FIRST_WORKERS, MORE_WORKERS_EVERY, MAX_WORKERS = 5, 200, 200
LOG_BYTES = 600
"""For each invocation: Lambda's own three lines, and one of ours."""

HANDLER = """
import time

def work(event, context):
    time.sleep(event["detail"]["input"] or 0.0002)
    return {"count": 1}
"""
SETTINGS = "channels: {ops: {type: slack, url: 'http://127.0.0.1/never-called'}}"
DEPLOYMENT = Deployment("shop", "prod")
CONFIG = json.loads((HERE.parent / ".chalice/config.json").read_text())


class Cloud(Timeline):
    def __init__(self, jobs: str, processes: int = 1) -> None:
        super().__init__(START - 30 * MINUTE + 23 * SECOND)
        self.meter: Counter = Counter()
        self.ran: dict[str, tuple[str, int, int]] = {}
        """For each task: its job, and when it started and finished."""
        self.ticks: list[tuple[float, dict]] = []
        """How long each took, and its answer."""
        self._jobs, self._processes = jobs, processes
        self._messages: deque = deque()
        self._idle: list = []
        self._slicers: list = []
        self._busy, self._allowed, self._grown = 0, FIRST_WORKERS, 0.0

    def __enter__(self):
        super().__enter__()
        random.seed(1)
        self.root = self.enter_context(scratch())
        folder = self.root / release.JOBS
        folder.mkdir(parents=True)
        (folder / "jobs.yaml").write_text(self._jobs)
        (folder / "antline.yaml").write_text(SETTINGS)
        (folder / "modelled.py").write_text(HANDLER)
        (self.root / release.FILE).write_text('{"built": 1, "secret_variables": []}')
        self._settings = load_settings(folder)
        clients = {"dynamodb": Dynamo(self, self._network, self.meter), "sqs": self, "lambda": self}
        for each in (
            patch.object(Service, "client", property(lambda service: clients[service._name])),
            patch("antline.backends.aws.service._session", lambda: None),
            patch("antline.aws.worker.ProcessPool", lambda _, size: Pool(self, folder, size)),
            patch.object(sys, "path", [str(folder), *sys.path]),
            patch.object(logging.getLogger("antline"), "level", logging.ERROR),
            redirect_stdout(io.StringIO()),
        ):
            self.enter_context(each)
        self.callback(forget_handlers)
        self._ledger = self.do(_open)
        self.scope = Scope(self._ledger, "default", "benchmark")
        self._every_minute()
        return self

    def do(self, call):
        """Run something as an operator would, to its end."""
        answers = []
        self.spawn(lambda: answers.append(call()), Machine())
        self.run(HOUR, lambda: answers)
        return answers[0]

    def run_until(self, moment: float) -> None:
        self.run(moment - self.now)

    def get_queue_url(self, QueueName):
        with self._network(SQS_MS, 0):
            self.meter["queue requests"] += 1
            return {"QueueUrl": QueueName}

    def send_message_batch(self, QueueUrl, Entries):
        with self._network(SQS_MS, len(Entries)) as call:
            self.meter["queue requests"] += 1
            for entry in Entries:
                call.bytes += len(body := entry["MessageBody"])
                self.after(entry["DelaySeconds"] * SECOND + SQS_MS, partial(self._offer, body))
            return {}

    def invoke(self, Payload, **_):
        def post(request):
            self.sleep(CHAT_MS)
            self.meter["posts"] += 1
            return Reply(200, b"ok")

        keys = [tuple(key) for key in json.loads(Payload)[release.FLUSH]]
        sender = Sender(self._ledger, self._settings, post)
        with self._network(INVOKE_MS, 0):
            self._invoke("api_handler", lambda: sender.flush(keys))

    @contextmanager
    def _network(self, milliseconds: float, items: int):
        call = SimpleNamespace(items=items, bytes=0)
        delay = milliseconds * random.lognormvariate(0, 0.3)
        self.compute(CALL_CPU / 2 + items * ITEM_CPU)
        self.sleep(delay / 2)
        try:
            yield call
        finally:
            self.meter.update(calls=1, bytes=call.bytes)
            self.sleep(delay / 2)
            more = (call.items - items) * ITEM_CPU + call.bytes / 1024 * KILOBYTE_CPU
            self.compute(CALL_CPU / 2 + more)

    def _invoke(self, function: str, call) -> None:
        settings = CONFIG | CONFIG["lambda_functions"][function]
        machine = Machine(settings["lambda_memory_size"])

        def invocation() -> None:
            began = self.now
            call()
            assert self.now - began < settings["lambda_timeout"] * SECOND, f"{function} timed out"
            seconds = ceil(self.now - began + 1) / SECOND
            self.meter["GB-seconds"] += seconds * machine.megabytes / 1024
            self.meter.update({"invocations": 1, "log bytes": LOG_BYTES})

        self.spawn(invocation, machine)

    def _every_minute(self) -> None:
        def tick() -> None:
            began = self.now
            slicer = self._slicers.pop() if self._slicers else None
            slicer = slicer or Slicer(DEPLOYMENT, self.root, _open())
            answer = slicer.tick()
            self.ticks.append((self.now - began, answer))
            self._slicers.append(slicer)

        self._invoke("slicer", tick)
        self.after(MINUTE, self._every_minute)

    def _offer(self, body: str) -> None:
        self._messages.append(body)
        self._poll()

    def _poll(self) -> None:
        """Lambda takes five messages at once, and 300 more each minute while some wait."""
        while self._messages and self._busy < self._allowed:
            self._busy += 1
            self.meter.update({"queue requests": 2, "wakes": 1})  # To receive and to delete.
            self._invoke("worker", partial(self._work, self._messages.popleft()))
        if self._messages and self._allowed < MAX_WORKERS and self._grown <= self.now:
            self._grown = self.now + MORE_WORKERS_EVERY
            self.after(MORE_WORKERS_EVERY, self._grow)

    def _grow(self) -> None:
        self._allowed += bool(self._messages)
        self._poll()

    def _work(self, body: str) -> None:
        if self._idle:
            worker = self._idle.pop()
        else:
            self.sleep(COLD_START_MS)
            worker = QueueWorker(DEPLOYMENT, self.root, _open, self._processes)
        left = CONFIG["lambda_functions"]["worker"]["lambda_timeout"] * SECOND
        context = SimpleNamespace(get_remaining_time_in_millis=lambda: left)
        worker.handle({"Records": [{"messageId": "m", "body": body}]}, context)
        self._idle.append(worker)
        self._busy -= 1
        self._poll()


def _open() -> Ledger:
    return Ledger(connect(DEPLOYMENT.store))


class Pool:
    """Each batch is a strand, where the real pool has a process."""

    def __init__(self, cloud: Cloud, folder: Path, size: int) -> None:
        self.size = size
        self._cloud, self._folder = cloud, str(folder)
        self._bell = Bell(cloud)
        self._runs: list = []

    def start(self, run) -> None:
        def hear(news) -> None:
            if call := hasattr(news, "ending") and run.current:
                assert call.id not in self._cloud.ran, "A task ran twice, or two have one id."
                self._cloud.ran[call.id] = run.batch.job, news.started, news.finished
            run.hear(news)
            if run.urgent:
                self._bell.ring()

        self._runs.append(run)
        self._cloud.spawn(Attempts(run.batch, self._folder, hear, str).make)

    def wait(self, milliseconds: int) -> None:
        self._runs = [run for run in self._runs if run.urgent or not run.over]
        if not any(run.urgent for run in self._runs):
            self._bell.wait(milliseconds)

    def ring(self) -> None:
        self._bell.ring()

    def kill(self, run, *_) -> None:
        raise AssertionError("A worker lost its lease.")

    def peek(self, run) -> None: ...
    def proceed(self, run) -> None: ...
    def close(self) -> None: ...
