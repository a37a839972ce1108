"""`http: {url, method, headers, body}`"""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from msgspec import json

from antline.actions import Handler, body, exchange, placeholders, results
from antline.runner.context import Context, Permanent
from antline.spec.secrets import Secret, resolve

if TYPE_CHECKING:
    from antline.spec.job import Job
    from antline.spec.settings import Settings

MAX_REPLY = 1024 * 1024
DEFAULT_BATCH = 100
HOST_IS_FIXED = "{Message} cannot be part of the URL's host. Move it to the path or the query."


def load(spec: dict[str, Any], folder: Path) -> Handler:
    request = spec["http"]
    method, template = request.get("method", "POST"), request.get("body")
    secret = Secret(request["url"])
    name = str(secret) if secret.is_reference else _host(request["url"])

    def call(event: Any, context: Context) -> dict[str, Any]:
        url = _url(exchange.reveal_url(secret) if secret.is_reference else request["url"], context)
        headers = {key.title(): resolve(text) for key, text in request.get("headers", {}).items()}
        data = None
        if template is not None:
            kind = headers.setdefault("Content-Type", body.guess_type(template, context))
            data = body.encode(template, kind, context, spec.get("batch", DEFAULT_BATCH))
        elif method in ("POST", "PUT", "PATCH"):
            headers.setdefault("Content-Type", body.JSON)
            data = json.encode(event)
        return _result(exchange.send(context, name, method, url, headers, data, MAX_REPLY))

    return call


def check(job: "Job", settings: "Settings", folder: Path) -> dict[str, str]:
    assert job.http
    return {"http": HOST_IS_FIXED} if "{Message}" in _host(job.http.url) else {}


def _host(url: str) -> str:
    return re.split("[/?#]", url.partition("://")[2])[0].rpartition("@")[2]


def _url(template: str, context: Context) -> str:
    if "{Message}" in _host(template):
        raise Permanent(HOST_IS_FIXED)
    url = placeholders.fill(template, context, partial(quote, safe=""), partial(quote, safe="/:"))
    # A server reads these as steps along the path, however they are encoded.
    if _dot_segments(url) > _dot_segments(template):
        raise Permanent("A message of '.' or '..' cannot be a part of the URL's path.")
    return url


def _dot_segments(url: str) -> int:
    return sum(part in (".", "..") for part in url.partition("?")[0].split("/"))


def _result(reply: exchange.Reply) -> dict[str, Any]:
    # A page of HTML or a list of records is no digest.
    text = results.as_text(reply.body) if reply.type == "text/plain" else ""
    summary = results.summary({"digest": text or f"HTTP {reply.status}"})
    summary |= results.summary(reply.body)
    room = results.ROOM - len(json.encode(summary))
    fits = len(json.encode(reply.body)) <= room
    kept = reply.body if fits else results.cut(results.as_text(reply.body), room)
    return {"status": reply.status, "body": kept, **summary}
