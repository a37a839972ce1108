"""One job named `it`, run by the real engine; and a server for it to call."""

import json

import pytest

from antline.operations import reports
from support.chat import Post, Webhook, _Handler
from support.projects import Project

SECRET = "s3cr3t-0123456789"
AWKWARD = "a 'b' \"c\"; $(touch ran) `touch ran` * \\ &x=1#% {dt} {prompt}\n订单"


class One(Project):
    def load(self, settings="", isolated=False, **keys):
        self.scheduler = self.start(
            json.dumps({"name": "it", **keys}), settings=settings, isolated=isolated
        )
        return self.scheduler

    def run(self, **keys):
        return self.load(**keys).run("it")

    def consume(self, *messages, **keys):
        """The task that takes these messages."""
        scheduler = self.load(topic="in", retries=0, **keys)
        for message in messages:
            scheduler.emit("in", message)
        scheduler.advance()
        [task] = scheduler.tasks("it")
        return task

    def output(self):
        return "".join(each["output"] for each in reports.logs(self.scheduler.scope, "it"))

    def stored(self):
        """Every byte of the ledger and of the delivered files."""
        files = [*self.root.glob("ledger.db*"), *self.root.glob(".antline/runs/*")]
        return b"".join(file.read_bytes() for file in files).decode(errors="replace")

    def problems(self, *jobs, settings=""):
        """What `antline check` says of jobs named j0, j1..., by name."""
        named = (json.dumps({"name": f"j{n}", **keys}) for n, keys in enumerate(jobs))
        self.write({"jobs.yaml": "\n---\n".join(named), "antline.yaml": settings})
        found = self.json("check", status=1)["problems"]
        return {each["job"]: each["message"] for each in found}


@pytest.fixture
def one(tmp_path, sqlite_store, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEST_SECRET", SECRET)
    with One(tmp_path, sqlite_store) as project:
        yield project


class _AnyMethod(_Handler):
    def do_GET(self):
        self.hook.posts.append(Post(self.path, self.headers, b""))
        self.send_response(204)
        self.end_headers()

    def do_PUT(self):
        self.do_POST()


@pytest.fixture
def server():
    hook = Webhook()
    hook._server.RequestHandlerClass = lambda *args: _AnyMethod(hook, *args)
    yield hook
    hook.close()
