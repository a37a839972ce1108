import logging
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from antline.backends.ports import FIRST, LAST
from antline.chat import bridge, outbox, transport
from antline.chat.capture import CapturingSender
from antline.chat.entry import SHELVES, Entry
from antline.chat.head import HEADS
from antline.chat.message import compose
from antline.chat.sender import Sender
from antline.chat.transport import Reply
from antline.ledger import Ledger
from antline.ledger.notice import Notice
from antline.operations.pages import whole
from support.chat import HANG_UP, NOW
from support.providers import Room

HOUR = 3_600_000


def slack(url):
    return {"type": "slack", "url": url}


def impatient(request):
    return transport.post(msgspec.structs.replace(request, timeout=0.2))


class Killed(BaseException):
    pass


class Mortal:
    """A sender that dies at the nth of its steps: before or after a commit or a request."""

    def __init__(self, chat, fatal):
        self._steps, self._fatal, self._table = count(), fatal, chat.ledger.backend.table
        ledger = Ledger(replace(chat.ledger.backend, table=self), chat.clock)
        self.sender = Sender(
            ledger, chat.settings, lambda r: self._around(transport.post, r), chat.sender.sleep
        )

    def __getattr__(self, name):
        return getattr(self._table, name)

    def commit(self, groups):
        return self._around(self._table.commit, groups)

    def dies_in(self, work):
        try:
            work(self.sender)
        except Killed:
            return True
        return False

    def _around(self, call, argument):
        self._step()
        answer = call(argument)
        self._step()
        return answer

    def _step(self):
        if next(self._steps) == self._fatal:
            raise Killed


@pytest.mark.parametrize(
    "texts",
    [["<0>"], ["<0>", "<1>", "<2>", "<3>"], ["<0>" + "x" * 5_000 + "<1>"]],
    ids=["single", "merged", "split"],
)
def test_a_sender_killed_at_any_step_never_posts_twice_and_hides_nothing(any_chat, webhook, texts):
    chat, seen = any_chat, set()
    chat.connect(ops=slack(webhook.url))
    for step in count():
        webhook.posts.clear()
        chat.clock.advance(HOUR)
        refs = chat.say(*texts)
        keys = [key for _, key in chat.due()]
        died = Mortal(chat, step).dies_in(lambda sender, keys=keys: sender.flush(keys))
        chat.finish()
        posted = "".join(webhook.texts)
        for text, state in zip(texts, chat.states(refs), strict=True):
            times = {posted.count(f"&lt;{n}&gt;") for n in range(4) if f"<{n}>" in text}
            assert times == {1} if state == "delivered" else times <= {0, 1}
            seen.add(state)
        if not died:
            break
    assert seen == {"delivered", "unknown"}


def test_a_call_killed_at_any_step_and_repeated_with_its_key_posts_at_most_once(chat, webhook):
    chat.connect(ops=slack(webhook.url))
    seen = set()
    for step in count():
        webhook.posts.clear()
        chat.clock.advance(HOUR)

        def call(sender, key=f"call-{step}"):
            return bridge.send(sender, "hi", key=key)

        died = Mortal(chat, step).dies_in(call)
        state = call(chat.sender)["state"]
        chat.finish()
        assert len(webhook.posts) == 1 if state == "delivered" else len(webhook.posts) <= 1
        seen.add(state)
        if not died:
            break
    assert seen == {"delivered", "unknown"}


def test_a_call_whose_caller_died_is_not_posted_after_its_time(any_chat, webhook):
    any_chat.connect(ops=slack(webhook.url))
    assert Mortal(any_chat, 1).dies_in(lambda sender: bridge.send(sender, "hi"))
    any_chat.finish()
    (view,) = whole(outbox.rows(any_chat.ledger.read()))
    assert (view["state"], webhook.posts) == ("failed", [])


def test_a_sender_that_outlives_its_permit_records_nothing(any_chat):
    chat, posts = any_chat, []

    def stall(request):
        posts.append(request)
        chat.clock.advance(HOUR)
        chat.flush()
        return Reply(429)

    chat.connect(stall, ops=slack("http://127.0.0.1/never-called"))
    refs = chat.say("hi")
    chat.finish()
    assert (chat.states(refs), len(posts)) == (["unknown"], 1)


def test_senders_that_race_post_each_notice_once_and_in_order(any_chat, webhook):
    any_chat.connect(ops={"type": "webhook", "url": webhook.url})
    texts = [str(n) for n in range(6)]
    refs = any_chat.say(*texts)
    keys = [key for _, key in any_chat.due()]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(any_chat.sender.flush, [keys] * 3))
    assert any_chat.states(refs) == ["delivered"] * 6
    assert [post.json["data"]["text"] for post in webhook.posts] == texts


def test_a_thousand_digests_in_a_minute_reach_dingtalk_within_its_rate(chat, webhook):
    room, refs = Room("dingtalk", webhook, chat.clock), []
    for first in range(0, 1_000, 5):
        chat.connect(ops=room.channel)  # Each time another worker.
        refs += chat.say(*(f"job-{n}" for n in range(first, first + 5)))
        chat.flush()
        assert chat.due() == []
        chat.clock.advance(300)
    chat.finish()
    assert room.refused == []
    assert len(room.texts) <= 21 and room.times[-1] < NOW + 70_000
    shown = [line for text in room.texts for line in text.splitlines() if line.startswith("job-")]
    assert shown == [f"job-{n}" for n in range(1_000)]
    assert set(chat.states(refs)) == {"delivered"}


def test_a_pile_is_merged_within_what_one_commit_holds(any_chat, webhook):
    room = Room("dingtalk", webhook, any_chat.clock)
    any_chat.connect(ops=room.channel)
    refs = any_chat.say(*["x"] * 55)
    any_chat.finish()
    assert set(any_chat.states(refs)) == {"delivered"}
    assert len(room.texts) <= 2


def test_a_few_digests_are_posted_singly_and_a_mention_always(chat, webhook):
    chat.connect(ops=slack(webhook.url))
    chat.say("a", "b", "c", title="")
    chat.finish()
    chat.say("d", "e", title="")
    chat.say("f", title="", mention="U1")
    chat.say("g", title="")
    chat.finish()
    assert webhook.texts == ["a", "b", "c", "2 notifications\n\nd\n\ne", "f <@U1>", "g"]


def test_a_text_that_the_provider_objects_to_fails_alone(chat, webhook):
    room = Room("dingtalk", webhook, chat.clock)
    chat.connect(ops=room.channel)
    refs = chat.say(*["fine"] * 5, "forbidden", *["fine"] * 4)
    chat.finish()
    assert chat.states(refs) == ["delivered"] * 5 + ["failed"] + ["delivered"] * 4
    assert "".join(room.texts).count("fine") == 9


def test_a_reply_after_the_timeout_is_unknown_and_never_repeated(any_chat, webhook):
    release = threading.Event()
    webhook.answers.append(lambda post: release.wait(20) and (200, "ok"))
    any_chat.connect(impatient, ops=slack(webhook.url))
    refs = any_chat.say("hi")
    any_chat.finish()
    release.set()
    assert (any_chat.states(refs), len(webhook.wait_for(1))) == (["unknown"], 1)


def test_a_reply_that_trickles_in_is_cut_off():
    def trickle():
        with server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\nX: ")
            while not done.wait(0.02):
                client.sendall(b"x")

    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(trickle)
        try:
            with pytest.raises(transport.NoReply):
                impatient(transport.Request(f"http://127.0.0.1:{server.getsockname()[1]}", b""))
        finally:
            done.set()


@pytest.mark.parametrize(
    ("answer", "state"),
    [(HANG_UP, "unknown"), ((500, ""), "unknown"), ((307, "", {"Location": "/b"}), "failed")],
)
def test_one_bad_reply_is_not_repeated_and_holds_up_nothing(chat, webhook, answer, state):
    webhook.answers.append(answer)
    chat.connect(ops=slack(webhook.url))
    refs = chat.say("one", "two")
    chat.flush()
    assert (chat.states(refs), len(webhook.posts)) == ([state, "delivered"], 2)


def test_a_failed_handshake_is_tried_again(chat, webhook):
    chat.connect(ops=slack(webhook.url.replace("http:", "https:")))
    refs = chat.say("hi")
    chat.flush()
    assert chat.states(refs) == ["prepared"]


def test_retry_after_is_obeyed_and_a_part_is_not_posted_again(any_chat, webhook):
    chat = any_chat
    webhook.answers += [(200, "ok"), (429, "", {"Retry-After": 90})]
    chat.connect(ops=slack(webhook.url))
    refs = chat.say("a" * 3_900 + "\n" + "b" * 500)
    chat.flush()
    assert chat.due(ahead=89_999) == []
    chat.finish()
    assert chat.states(refs) == ["delivered"]
    second = "[completed] report (part 2)\n\n" + "b" * 500
    assert webhook.texts == ["[completed] report\n\n" + "a" * 3_900 + "\n", second, second]


def test_a_dead_channel_waits_as_one_item_and_its_backlog_ends_failed(chat, webhook, dead_url):
    chat.connect(dead={"type": "webhook", "url": dead_url}, ops=slack(webhook.url))
    lost, sent = chat.say(*["x"] * 1_000, channel="dead"), chat.say("hi")
    chat.flush()
    assert chat.states(sent) == ["delivered"]
    assert (chat.due(), len(chat.due(ahead=HOUR))) == ([], 1)
    assert "cannot be reached" in chat.views(lost)[-1]["reason"]
    chat.finish()
    assert 6 * HOUR < chat.clock.now() - NOW < 7 * HOUR
    assert set(chat.states(lost)) == {"failed"}
    assert chat.views(lost)[-1]["reason"].startswith("Gave up after 6 hours. The provider cannot")


def test_an_old_notice_survives_a_first_try_with_no_network(chat, webhook, dead_url):
    refs = chat.say("hi")
    chat.clock.advance(48 * HOUR)
    chat.connect(ops=slack(dead_url))
    chat.flush()
    chat.connect(ops=slack(webhook.url))
    chat.finish()
    assert chat.states(refs) == ["delivered"]


@pytest.mark.parametrize(
    ("channels", "cause"),
    [({}, "no channel named 'ops'"), ({"ops": slack("env:OPS_URL")}, "Set OPS_URL")],
)
def test_a_notice_waits_with_its_reason_until_the_settings_are_mended(
    chat, webhook, channels, cause
):
    chat.connect(**channels)
    refs = chat.say("hi")
    chat.flush()
    (view,) = chat.views(refs)
    assert (view["state"], chat.due()) == ("prepared", [])
    assert cause in view["reason"]
    chat.connect(ops=slack(webhook.url))
    chat.finish()
    assert chat.states(refs) == ["delivered"]


@pytest.mark.parametrize(("kind", "status"), [("discord", 404), ("webhook", 410)])
def test_an_address_that_is_gone_is_left_alone_until_it_changes(chat, webhook, kind, status):
    webhook.answers.append((status, ""))
    webhook.answer = (200, {"id": "1"})
    chat.connect(ops={"type": kind, "url": webhook.url})
    refs = chat.say("one", "two")
    chat.finish()
    chat.connect(ops={"type": kind, "url": webhook.url + "2"})
    refs += chat.say("three")
    chat.finish()
    assert (chat.states(refs), len(webhook.posts)) == (["failed", "failed", "delivered"], 2)


def test_a_webhooks_url_reaches_no_log_error_or_item(chat, webhook, dead_url, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    webhook.answer = lambda post: (
        400,
        {"errcode": 1, "errmsg": f"{'.' * 240} no {post.path}, {post.query['access_token']}"},
    )
    bad = ["/s3cr3t path", "/s3cr3t-密", ":s3cr3t/"]
    urls = [webhook.url, dead_url, *(webhook.origin + end for end in bad)]
    urls += ["s3cr3t", "http://[s3cr3t", "s3cr3t://x"]
    for n, url in enumerate(urls):
        monkeypatch.setenv(f"URL{n}", url)
    channels = {
        f"{kind}{n}": {"type": kind, "url": f"env:URL{n}", "secret": "s3cr3t-signing"}
        for n in range(len(urls))
        for kind in ("dingtalk", "feishu")
    }
    chat.connect(**channels)
    views = [bridge.send(chat.sender, "hi", channel=name) for name in channels]
    assert {view["state"] for view in views} == {"failed"}
    table = chat.ledger.backend.table
    items = [table.range(partition, FIRST, LAST, 100) for partition in (*SHELVES, HEADS)]
    assert "error 1" in caplog.text
    assert "s3cr" not in f"{views} {items} {caplog.text}"


def test_a_call_goes_ahead_of_a_backlog_and_ends_its_backoff(chat, webhook, dead_url):
    chat.connect(ops=slack(dead_url))
    refs = chat.say("old", title="")
    chat.flush()
    chat.connect(ops=slack(webhook.url))
    assert bridge.send(chat.sender, "new")["state"] == "delivered"
    chat.flush()
    assert (webhook.texts, chat.states(refs)) == (["new", "old"], ["delivered"])


@pytest.mark.parametrize(("wait", "state", "posts"), [(2, "delivered", 2), (60, "failed", 1)])
def test_a_call_waits_out_only_a_short_rate_limit(chat, webhook, wait, state, posts):
    webhook.answers.append((429, "", {"Retry-After": wait}))
    chat.connect(ops=slack(webhook.url))
    assert bridge.send(chat.sender, "hi")["state"] == state
    chat.finish()
    assert len(webhook.posts) == posts


def test_a_call_that_cannot_get_the_permit_in_time_is_never_posted(chat, webhook):
    chat.connect(ops=slack(webhook.url))
    chat.say("held")
    assert Mortal(chat, 1).dies_in(lambda sender: sender.step("ops"))
    view = bridge.send(chat.sender, "hi")
    chat.finish()
    assert (view["state"], webhook.posts) == ("failed", [])
    assert "busy" in view["reason"]


def test_captured_chat_needs_no_secret_and_is_neither_merged_nor_paced(chat):
    heard = []
    chat.connect(ops={"type": "wecom", "url": "env:NOT_SET"})
    chat.sender = CapturingSender(chat.ledger, chat.settings, lambda *said: heard.append(said))
    texts = [f"<{n}>" + "x" * 3_000 for n in range(30)]
    refs = chat.say(*texts)
    chat.flush()
    assert heard == [("ops", f"[completed] report\n\n{text}") for text in texts]
    assert set(chat.states(refs)) == {"delivered"}


@given(
    st.lists(
        st.sampled_from(["a", " ", "\n", "中", "e\u0301", "👍🏽", "👩‍💻", "🇨🇳", "❤️"]), max_size=60
    ),
    st.integers(180, 300),
)
def test_parts_join_up_to_the_text_and_no_character_is_cut(characters, limit):
    text = "".join(characters)
    edges = {len("".join(characters[:n])) for n in range(len(characters) + 1)}
    entry, parts = Entry(Notice("id", "ops", "Title", text, NOW)), []
    while True:
        message = compose([entry], lambda message: len(message.whole.encode()) <= limit)
        assert len(message.whole.encode()) <= limit
        parts.append(message.text)
        if message.rest is None:
            break
        assert message.rest in edges
        entry.parts, entry.offset = entry.parts + 1, message.rest
    assert "".join(parts) == text
