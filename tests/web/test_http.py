import http.client
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from antline.backends import connect
from antline.chat import outbox
from antline.errors import Invalid, Refused, Unavailable
from antline.ledger import Ledger
from antline.operations.pages import whole
from antline.spec.settings import Settings
from antline.web.app import Web
from antline.web.server import serve
from support.chat import HANG_UP, Chat, dead_url, until, webhook  # noqa: F401

ADMIN, BRIDGE = "admin-s3cr3t", "bridge-s3cr3t"


class Site:
    def __init__(self, store, hook, dead):
        self.hook = hook
        self.ledger = Ledger(connect(store))
        channels = {
            "ops": {"type": "slack", "url": hook.url},
            "feed": {"type": "webhook", "url": hook.url},
            "dead": {"type": "slack", "url": dead},
        }
        self.web = Web(self.ledger, Settings.model_validate({"channels": channels}), ADMIN, BRIDGE)
        self.server = serve(self.web, "127.0.0.1", 0)

    def call(self, method, path, body=None, token=BRIDGE, **headers):
        if token:
            headers["Authorization"] = f"Bearer {token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=30)
        try:
            data = json.dumps(body) if isinstance(body, dict | list) else body
            connection.request(method, path, data, headers)
            reply = connection.getresponse()
            self.headers = reply.headers
            return reply.status, json.loads(reply.read() or "null")
        finally:
            connection.close()

    def post(self, body, key=None, **more):
        return self.call(
            "POST", "/chatnode", body, **more, **({"Idempotency-Key": key} if key else {})
        )

    def states(self):
        return [view["state"] for view in whole(outbox.rows(self.ledger.read()))]


@pytest.fixture
def site(sqlite_store, webhook, dead_url):  # noqa: F811
    site = Site(sqlite_store, webhook, dead_url)
    yield site
    site.server.stop()
    site.ledger.close()


def event(method, path, body=None, **headers):
    return {"httpMethod": method, "path": path, "headers": headers or None, "body": body}


def test_health_is_open(site):
    assert site.call("GET", "/health", token=None) == (200, {"ok": True})
    assert site.call("HEAD", "/health", token=None) == (200, None)


def test_jobs_are_listed_for_the_admin(site):
    assert site.call("GET", "/v1/jobs", token=ADMIN) == (200, {"items": [], "next": None})


@pytest.mark.parametrize(
    ("method", "path", "other"), [("GET", "/v1/jobs", BRIDGE), ("POST", "/chatnode", ADMIN)]
)
def test_a_route_takes_only_its_own_token(site, method, path, other):
    for token in (None, "wrong", "é", other, ADMIN[:-1], BRIDGE + "x"):
        status, body = site.call(method, path, {"text": "hi"}, token)
        assert (status, body["ok"], site.headers["WWW-Authenticate"]) == (401, False, "Bearer")
    assert site.hook.posts == []


@pytest.mark.parametrize("unset", [None, ""])
def test_nothing_is_open_when_no_token_is_set(site, unset):
    web = Web(site.ledger, site.web.settings, unset, unset)
    for header in ("", "Bearer", "Bearer ", "Bearer None"):
        assert web.resolve(event("GET", "/v1/jobs", Authorization=header))["statusCode"] == 401
        assert web.resolve(event("POST", "/chatnode", Authorization=header))["statusCode"] == 404


@pytest.mark.parametrize("path", ["/chatnode", "/yzj/chatnode"])
def test_the_bridge_posts_the_title_as_the_first_line(site, path):
    status, body = site.call("POST", path, {"title": "日报", "text": "12 orders", "extra": 1})
    assert (status, set(body), body["ok"]) == (200, {"ok", "msgId"}, True)
    assert site.hook.texts == ["日报\n12 orders"]
    assert site.states() == ["delivered"]


def test_the_bridge_takes_an_event_of_api_gateway(site):
    call = event("POST", "/chatnode", '\ufeff{"text": "你好"}', AUTHORIZATION=f"bearer  {BRIDGE}")
    assert site.web.resolve(call, None)["statusCode"] == 200
    assert site.hook.texts == ["你好"]


@pytest.mark.parametrize(
    "choice", [{"robotIndex": 1}, {"channel": " Feed"}, {"robotIndex": 1, "channel": "feed"}]
)
def test_a_channel_is_chosen_by_place_or_name(site, choice):
    assert site.post({"text": "hi", **choice})[0] == 200
    assert site.hook.posts[0].json["data"] == {"title": "", "text": "hi"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid"),
        (b"{", "not valid"),
        (b'{"text": "\xff"}', "UTF-8"),
        (b'{"text": "\\ud800"}', "not valid"),
        pytest.param(b'{"x":' + b"[" * 100_000, "not valid", id="deep"),
        ([], "object"),
        ({}, "text"),
        ({"text": 5}, "text"),
        ({"text": " \n"}, "empty"),
        ({"text": "hi", "title": []}, "title"),
        ({"text": "hi", "robotIndex": -1}, "robotIndex"),
        ({"text": "hi", "robotIndex": True}, "robotIndex"),
        ({"text": "hi", "robotIndex": 3}, "has 3"),
        ({"text": "hi", "robotIndex": 0, "channel": "feed"}, "one of the two"),
        ({"text": "hi", "channel": "opps"}, "Did you mean 'ops'"),
        ({"text": "x" * 256 * 1024}, "262,144"),
    ],
)
def test_a_bad_body_gets_400_and_its_cause(site, body, cause):
    status, answer = site.post(body)
    assert (status, answer["ok"]) == (400, False)
    assert cause in answer["error"]
    assert site.states() == []


def test_the_largest_body_is_taken_and_visibly_shortened(site):
    assert site.post({"text": "x" * (256 * 1024 - len('{"text": ""}'))})[0] == 200
    assert site.hook.texts[-1].endswith("(shortened)")


def test_a_huge_body_is_a_bad_body(site):
    status, answer = site.post(b" " * (1024 * 1024 + 1))
    assert (status, answer["ok"]) == (400, False)


def test_a_wrong_method_or_path_gets_the_same_shape(site):
    assert site.call("GET", "/chatnode") == (
        405,
        {"ok": False, "error": "This route takes only POST."},
    )
    assert site.headers["Allow"] == "POST"
    assert site.call("GET", "/%ff%00?%ff") == (
        404,
        {"ok": False, "error": "There is no such route."},
    )


def test_what_was_not_delivered_gets_502_and_is_not_sent_later(site):
    site.hook.answers.append((404, "no_service"))
    for channel, cause in (("ops", "no_service"), ("dead", "cannot be reached")):
        status, answer = site.post({"text": "hi", "channel": channel})
        assert (status, answer["ok"]) == (502, False)
        assert "will not be later" in answer["error"] and cause in answer["error"]
        assert "s3cr3t" not in answer["error"]
    assert site.states() == ["failed", "failed"]


def test_an_unknown_outcome_says_so_also_when_it_is_asked_again(site):
    site.hook.answers.append(HANG_UP)
    first = site.post({"text": "hi"}, key="k")
    assert first[0] == 502 and "unknown" in first[1]["error"]
    (view,) = whole(outbox.rows(site.ledger.read()))
    site.ledger.change(lambda draft: outbox.settle(draft, view["id"], "delivered"))
    assert site.post({"text": "hi"}, key="k") == first
    assert len(site.hook.posts) == 1


def test_calls_with_one_key_at_once_make_one_post_and_get_one_answer(site):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: site.post({"text": "hi"}, key="k" * 5_000), range(8)))
    assert answers == [(200, answers[0][1])] * 8
    assert site.post({"text": "hi"}, key="other") != answers[0]
    assert site.hook.texts == ["hi", "hi"]


def test_a_crowd_of_calls_is_merged_and_each_is_posted_once(site):
    texts = [f"call {n:02}" for n in range(24)]
    with ThreadPoolExecutor(24) as pool:
        assert {status for status, _ in pool.map(lambda t: site.post({"text": t}), texts)} == {200}
    posted = "\n".join(site.hook.texts).splitlines()
    assert sorted(line for line in posted if line.startswith("call")) == texts


def test_a_slow_provider_holds_up_no_other_request_and_a_stop_waits_for_it(site):
    release = threading.Event()
    site.hook.answers.append(lambda post: release.wait(20) and (200, "ok"))
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(site.post, {"text": "slow"})
        site.hook.wait_for(1)
        assert site.call("GET", "/health")[0] == 200
        assert site.post({"text": "quick", "channel": "feed"})[0] == 200
        stop = pool.submit(site.server.stop)
        until(stop.running)
        assert not slow.done()
        release.set()
    assert slow.result()[0] == 200


def test_a_store_out_of_reach_gives_an_unknown_outcome(site, monkeypatch):
    def locked(groups):
        raise Unavailable("The store is locked.")

    monkeypatch.setattr("antline.ledger.ledger.PATIENCE_SECONDS", 0)
    monkeypatch.setattr(site.ledger.backend.table, "commit", locked)
    assert site.post({"text": "hi"}) == (
        502,
        {"ok": False, "error": "The outcome is unknown. The store is locked."},
    )


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    body=st.dictionaries(st.sampled_from(["title", "robotIndex"]), values),
    text=st.text() | values,
    key=st.text(),
)
def test_nothing_that_a_client_sends_gives_500(site, body, text, key):
    headers = {"Authorization": f"Bearer {BRIDGE}", "Idempotency-Key": key}
    call = event(
        "POST", "/chatnode", json.dumps({**body, "text": text, "channel": "feed"}), **headers
    )
    answer = site.web.resolve(call)
    assert (answer["statusCode"], json.loads(answer["body"])["ok"]) in ((200, True), (400, False))


def test_one_antline_posts_through_the_bridge_of_another(site, tmp_path):
    chat = Chat(connect(str(tmp_path / "client.db")))
    url = f"http://127.0.0.1:{site.server.port}/yzj/chatnode"
    chat.connect(ops={"type": "bridge", "url": url, "token": BRIDGE})
    site.hook.answers += [(200, "ok"), (403, "action_prohibited"), HANG_UP]
    refs = chat.say("one", "two", "three")
    chat.finish()
    assert chat.states(refs) == ["delivered", "failed", "unknown"]
    assert site.hook.texts[0] == "[completed] report\n\none"
    chat.ledger.close()


def test_reloaded_settings_are_used(site):
    site.web.settings = Settings()
    assert "There is no channel" in site.post({"text": "hi"})[1]["error"]


def test_a_port_in_use_is_a_clear_error_and_a_stop_frees_it(site):
    port = site.server.port
    with pytest.raises(Refused, match=f"Port {port} on 127.0.0.1 is in use"):
        serve(site.web, "127.0.0.1", port)
    with socket.create_connection(("127.0.0.1", port)):  # An idle client does not keep it open.
        site.server.stop()
    site.server = serve(site.web, "127.0.0.1", port)
    assert site.call("GET", "/health")[0] == 200


def test_a_port_out_of_range_is_a_clear_error(site):
    with pytest.raises(Invalid, match="Port 70000"):
        serve(site.web, "127.0.0.1", 70_000)
