# ruff: noqa: F811
import base64
import json
import socket
import threading
from urllib.parse import parse_qsl, unquote

import pytest

from support.actions import AWKWARD, SECRET, one, server  # noqa: F401
from support.chat import HANG_UP, webhook  # noqa: F401

FORM = {"content-type": "application/x-www-form-urlencoded"}


def test_by_default_it_posts_the_event_with_the_tasks_id_as_its_key(one, server):
    server.answers = [(500, "oops")]
    scheduler = one.load(http=server.url, retries=1)
    scheduler.run("it")
    scheduler.advance("1m")
    [task] = scheduler.tasks("it")
    assert (task.status, task.result) == (
        "completed",
        {"status": 200, "body": "ok", "digest": "ok"},
    )
    assert [post.headers["Idempotency-Key"] for post in server.posts] == [task.id] * 2
    assert [post.json["detail"]["attempt"] for post in server.posts] == [1, 2]
    assert server.posts[0].headers["Content-Type"] == "application/json"


def test_a_get_has_no_body_and_times_are_encoded(one, server):
    url = server.origin + "/订单/{dt:yyyy/MM}?at={dt}&zone={dt:zzz}&a=b%20c"
    task = one.run(http={"url": url, "method": "get"}, timezone="Asia/Shanghai")
    [request] = server.posts
    assert request.path.startswith("/%E8%AE%A2%E5%8D%95/2027/03?")
    assert request.query == {"at": "2027-03-01 08:00:00", "zone": "+08:00", "a": "b c"}
    assert (request.headers["Content-Type"], task.digest) == (None, "HTTP 204")


def test_a_message_stays_a_value_in_the_url(one, server):
    one.consume("../" + AWKWARD, http=server.origin + "/o/{Message}?m={Message}", event={})
    [post] = server.posts
    _, _, segment = post.path.partition("?")[0].split("/")
    assert (unquote(segment), post.query) == ("../" + AWKWARD, {"m": "../" + AWKWARD})


def test_a_message_cannot_step_up_the_path(one, server):
    task = one.consume("..", http=server.origin + "/orders/{Message}/close")
    assert (task.status, server.posts) == ("failed", [])


@pytest.mark.parametrize("body", [{"m": ["<{Message}>"]}, '{"m": ["<{Message}>"]}'])
def test_a_message_stays_a_value_in_json(one, server, body):
    one.consume(AWKWARD, http={"url": server.url, "body": body, "method": "PUT"})
    [post] = server.posts
    assert (post.json, post.headers["Content-Type"]) == (
        {"m": [f"<{AWKWARD}>"]},
        "application/json",
    )


@pytest.mark.parametrize(
    ("body", "batch", "sent"),
    [
        ('{"m": [{Message}]}', 5, [{"n": 1}]),
        ('{"m": {Message}}', 5, [{"n": 1}]),
        ('{"m": {Message}}', 1, {"n": 1}),
    ],
)
def test_outside_a_json_string_messages_keep_their_type(one, server, body, batch, sent):
    one.consume({"n": 1}, http={"url": server.url, "body": body}, batch=batch)
    assert server.posts[0].json == {"m": sent}


@pytest.mark.parametrize(
    "keys",
    [
        {"body": "m={Message}&at={dt}"},
        {"body": {"m": "{Message}", "at": "{dt}"}, "headers": FORM},
    ],
)
def test_a_message_stays_a_value_in_a_form(one, server, keys):
    one.consume(AWKWARD, http={"url": server.url, **keys})
    [post] = server.posts
    assert dict(parse_qsl(post.body.decode())) == {"m": AWKWARD, "at": "2027-03-01 00:00:00"}
    assert post.headers.get_all("Content-Type") == [FORM["content-type"]]


@pytest.mark.parametrize(
    ("headers", "sent"), [({}, "<m>a<订</m>"), ({"Content-Type": "text/xml"}, "<m>a&lt;订</m>")]
)
def test_other_text_is_encoded_for_its_type(one, server, headers, sent):
    one.consume("a<订", http={"url": server.url, "body": "<m>{Message}</m>", "headers": headers})
    assert server.posts[0].body.decode() == sent


def test_a_json_reply_gives_the_digest_and_the_count(one, server):
    server.answer = 201, {"digest": "7 orders", "count": 7}
    task = one.run(http=server.url)
    assert (task.digest, task.count, task.result["status"]) == ("7 orders", 7, 201)


@pytest.mark.parametrize(
    "body", ["\1" * 3_000_000, {"count": 2, "rows": ["订"] * 50_000}], ids=type
)
def test_a_long_reply_is_cut_and_does_not_fail_the_task(one, server, body):
    server.answer = 200, body
    task = one.run(http=server.url)
    assert (task.status, task.count) == ("completed", 2 * isinstance(body, dict))
    assert task.result["body"].endswith("[the rest was dropped]")


@pytest.mark.parametrize(
    ("wait", "due"),
    [("120", "03-01T00:02:00"), ("1e99", "03-02T00:00:00"), ("soon", "03-01T00:00:1")],
)
def test_retry_after_is_obeyed_up_to_a_day(one, server, wait, due):
    server.answer = 429, "slow down", {"Retry-After": wait}
    task = one.run(http=server.url, retries=1)
    assert task.error.endswith("answered 429 Too Many Requests: slow down")
    assert task.due_at.startswith(f"2027-{due}")


def test_retry_after_may_be_a_date_on_the_servers_clock(one, server, monkeypatch):
    now = "Sun, 06 Nov 1994 08:00:00 GMT"
    monkeypatch.setattr("support.chat._Handler.date_time_string", lambda _: now)
    server.answer = 503, "", {"Retry-After": now.replace("08:00", "08:30")}
    assert one.run(http=server.url, retries=1).due_at == "2027-03-01T00:30:00Z"


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_fails_and_takes_no_secret_elsewhere(one, server, webhook, status):
    server.answer = status, "", {"Location": f"{webhook.origin}/new?session=abc"}
    task = one.run(http={"url": server.url, "headers": {"X-Api-Key": "env:TEST_SECRET"}})
    assert f"to {webhook.origin}/new. Redirects are not followed" in task.error
    assert webhook.posts == []


@pytest.mark.parametrize("status", [200, 401])
def test_secrets_are_sent_but_not_stored_when_the_server_quotes_them(
    one, server, monkeypatch, status
):
    token = 'to"ken-abcdef'
    monkeypatch.setenv("TOKEN", f"Bearer {token}\n")
    monkeypatch.setenv("HOOK", server.url)
    server.answer = lambda post: (status, {"saw": [post.path, post.headers["Authorization"]]})
    task = one.run(http={"url": "env:HOOK", "headers": {"Authorization": "env:TOKEN"}})
    assert server.posts[0].headers["Authorization"] == f"Bearer {token}"
    assert "***" in json.dumps(task)
    assert "s3cr3t" not in one.stored() and "ken-abcdef" not in one.stored()


def test_a_secret_url_takes_templates(one, server, monkeypatch):
    monkeypatch.setenv("HOOK", f"{server.origin}/sync?day=${{dt}}&token={SECRET}")
    server.answer = lambda post: (500, {"saw": post.path})
    assert "***" in one.run(http="env:HOOK").error
    assert server.posts[0].query == {"day": "20270301", "token": SECRET}
    assert SECRET not in one.stored()


def test_a_password_in_a_secret_url_is_basic_authentication(one, server, monkeypatch):
    monkeypatch.setenv("HOOK", server.origin.replace("//", "//me:p%40ssw0rd@"))
    one.run(http="env:HOOK")
    assert (
        server.posts[0].headers["Authorization"]
        == "Basic " + base64.b64encode(b"me:p@ssw0rd").decode()
    )


@pytest.mark.parametrize("value", [f"file:///{SECRET}", SECRET, f"http://[{SECRET}"])
def test_a_secret_that_is_no_url_is_named_but_not_shown(one, monkeypatch, value):
    monkeypatch.setenv("HOOK", value)
    assert "The request to env:HOOK has a URL" in one.run(http="env:HOOK").error
    assert SECRET not in one.stored()


def test_a_missing_secret_is_named(one, server):
    task = one.run(http={"url": server.url, "headers": {"X-Token": "env:NOT_SET"}})
    assert ("Set NOT_SET" in task.error, server.posts) == (True, [])


def test_a_closed_port_is_named_without_the_path(one):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        task = one.run(http=f"http://{host}/private")
    assert task.error == f"{host} is out of reach: Connection refused."


def test_a_request_with_no_answer_is_made_once(one, server):
    server.answer = HANG_UP
    assert "may have acted" in one.run(http=server.url).error
    assert len(server.posts) == 1


def test_a_server_that_hangs_is_a_timeout(one, server):
    over = threading.Event()
    server.answer = lambda post: over.wait(30) and HANG_UP
    assert one.run(http=server.url, timeout="300ms", isolated=True).status == "timeout"
    over.set()


def test_check_refuses_a_message_in_the_host(one):
    problems = one.problems(
        {"http": "https://example.test{Message}/x", "topic": "a"},
        {"http": "https://example.test/{Message}", "topic": "b"},
        {"http": "env:NOT_SET"},
    )
    assert [*problems] == ["j0"] and "host" in problems["j0"]
