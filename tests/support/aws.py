"""AWS on loopback: moto's server, with its calls recorded and faults to order."""

import io
import json
import logging
import re
import threading
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import boto3
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sqs.models import sqs_backends
from ruamel.yaml import YAML
from werkzeug import Request, Response
from werkzeug.serving import make_server

from antline.backends.aws.deployment import Deployment
from antline.backends.aws.sqs import read_wake

ROOT = Path(__file__).parents[2]


@dataclass
class Call:
    caller: str
    """The access key that signed it."""
    service: str
    operation: str
    """As in PutItem; for a service that speaks REST, the method and the path."""
    body: dict
    forward: Callable[..., Response]
    """Have moto answer it, or answer another body in its place."""


def error(code, status=400, **more):
    """What a JSON service answers when it refuses."""
    return Response(json.dumps({"__type": code, "message": "injected", **more}), status)


class Moto:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.calls = []
        self.faults = {}
        self.recursion = {}
        self.invoke = None
        """Stands in for Lambda's Invoke, which moto would need Docker for."""
        self._app = DomainDispatcherApplication(create_backend_app)
        self._lock = threading.Lock()
        self._server = make_server("127.0.0.1", 0, self._serve, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self.client = cache(lambda service: boto3.client(service, endpoint_url=self.url))
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()

    def fail(self, operation, *answers):
        """Answer the next calls of an operation with these: responses, or functions of a `Call`."""
        self.faults.setdefault(operation, []).extend(answers)

    @contextmanager
    def store(self):
        """An empty table and queue, without the seconds that CloudFormation would take."""
        deployment = Deployment("test", f"s{uuid.uuid4().hex[:12]}")
        table = deployment.resource("ledger")
        self.client("dynamodb").create_table(TableName=table, **_table_layout())
        queue = self.client("sqs").create_queue(QueueName=deployment.resource("wakes"))
        self.calls.clear()
        try:
            yield deployment.store
        finally:
            self.faults.clear()
            self.client("dynamodb").delete_table(TableName=table)
            self.client("sqs").delete_queue(QueueUrl=queue["QueueUrl"])

    def take_messages(self, store):
        """Empty a store's queue, delayed messages included: (body, seconds of delay) for each."""
        with self._lock:
            messages = _queues()[Deployment.at(store).resource("wakes")]._messages
            taken, messages[:] = messages[:], []
        return [(m.body, max(0, round((m.delayed_until - m.sent_timestamp) / 1000))) for m in taken]

    def take_wakes(self, store):
        return [read_wake(body) for body, _ in self.take_messages(store)]

    def _serve(self, environ, start_response):
        request = Request(environ)
        data = request.get_data()

        def forward(body=None):
            sent = data if body is None else json.dumps(body).encode()
            changes = {"wsgi.input": io.BytesIO(sent), "CONTENT_LENGTH": str(len(sent))}
            fresh = {key: value for key, value in environ.items() if key != "werkzeug.request"}
            return Response.from_app(self._app, fresh | changes, buffered=True)

        signed = re.search(r"=(\w+)/\d+/[^/]+/([^/]+)/", request.headers.get("Authorization", ""))
        target = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        call = Call(
            *(signed.groups() if signed else ("", "")),
            operation=target or f"{request.method} {request.path}",
            body=json.loads(data) if target else {},
            forward=forward,
        )
        self.calls.append(call)
        if self.invoke and request.path.endswith("/invocations"):
            return self.invoke(request)(environ, start_response)
        # moto is not thread-safe: two conditional writes at once could both succeed.
        with self._lock:
            faults = self.faults.get(call.operation)
            answer = faults.pop(0) if faults else self._answer(request, forward)
            response = answer if isinstance(answer, Response) else answer(call)
        return response(environ, start_response)

    def _answer(self, request, forward):
        """moto's answer, but for what it lacks of a deployment."""
        if request.path.endswith("/recursion-config"):
            setting = json.loads(request.data)
            self.recursion[request.path.split("/")[-2]] = setting["RecursiveLoop"]
            return Response(json.dumps(setting))
        if request.path.startswith("/restapis") and "mode" in request.args:
            # Chalice sends Swagger 2, and moto reads only OpenAPI 3.
            api = json.loads(request.data)
            info = api["info"] | {"description": ""}
            return forward({"openapi": "3.0.0", "info": info, "paths": api["paths"]})
        response = forward()
        if "event-source-mappings" in request.path:
            for queue in _queues().values():
                queue.lambda_event_source_mappings.clear()  # Or moto would swallow the messages.
        return response


def _queues():
    return sqs_backends["123456789012"]["us-east-1"].queues


@cache
def _table_layout():
    template = YAML().load(ROOT / "infra/ledger.yaml")
    table = template["Resources"]["Ledger"]["Properties"]
    layout = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    return {name: table[name] for name in layout}
