import base64
import re
import time

import pytest
from standardwebhooks import Webhook

from antline.chat import bridge
from antline.chat.channels import dingtalk, feishu, find
from antline.chat.channels import webhook as standard
from antline.chat.transport import Reply
from antline.spec.settings import CHANNEL_TYPES
from support.providers import SECRET, Room

KINDS = sorted(CHANNEL_TYPES)
CHAT_ROOMS = [kind for kind in KINDS if kind not in ("webhook", "bridge")]
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def room(kind, chat, webhook):
    room = Room(kind, webhook, chat.clock)
    chat.connect(ops=room.channel)
    return room


@every_kind
def test_a_digest_is_delivered(chat, room):
    refs = chat.say("12 个订单")
    chat.flush()
    assert chat.states(refs) == ["delivered"]
    (text,) = room.texts
    assert re.fullmatch(r"\**\[completed\] report\**\n+12 个订单", text)


@every_kind
def test_a_long_text_is_split_within_the_limit_and_nothing_is_lost(chat, room, kind):
    count = {"wecom": 400, "discord": 900, "slack": 1_000, "googlechat": 3_000}.get(kind, 2_000)
    words = [f"w{n}{'😀&' if n % 2 else '单<'}" for n in range(count)]
    refs = chat.say("好".join(words) if kind == "bridge" else "\n".join(words) + "。" * count)
    chat.finish()
    assert (chat.states(refs), room.refused) == (["delivered"], [])
    assert len(room.texts) > 1 or kind == "bridge"
    assert re.findall(r"w(\d+)", "".join(room.texts)) == [str(n) for n in range(count)]


@every_kind
def test_a_text_too_long_for_five_parts_is_visibly_shortened(chat, room):
    refs = chat.say("😀" * 1_000_000)
    chat.finish()
    assert (chat.states(refs), room.refused) == (["delivered"], [])
    assert len(room.texts) <= 5
    assert room.texts[-1].endswith("😀\n… (shortened)")


@pytest.mark.parametrize("kind", CHAT_ROOMS)
def test_the_rate_is_kept_when_nothing_can_be_merged(chat, room, kind):
    count = 110 if kind == "feishu" else 35
    chat.say(*["stand-up"] * count, mention="1001")
    chat.finish()
    assert room.refused == []
    assert room.pings == ["1001"] * count


@every_kind
def test_a_job_pings_nobody(chat, room):
    pings = '<!channel> <@U1> @everyone @All @ann <users/all> <at user_id="all">x</at> <at>Bo</at>'
    chat.say(pings, title=pings)
    chat.finish()
    assert (len(room.texts), room.pings) == (1, [])


@every_kind
@pytest.mark.parametrize("person", ["all", "@ALL", 'x"><at user_id="all', "U1> <!channel"])
def test_a_mention_cannot_ping_the_room(chat, room, person):
    chat.say("stand-up", mention=person)
    chat.finish()
    assert (len(room.texts), room.pings) == (1, [])


@pytest.mark.parametrize(
    ("kind", "text", "shown"),
    [
        ("slack", "a<b> & *c*", "a&lt;b&gt; &amp; *c*"),
        ("googlechat", "*a* _b_ ~c~ `d`", "＊a＊ ＿b＿ ～c～ ｀d｀"),
        ("discord", "# **a** ||b|| `c` \\", r"\# \*\*a\*\* \|\|b\|\| \`c\` \\"),
        ("discord", "[a](https://example.com/a_b)", r"[a]\(https://example.com/a_b)"),
    ],
)
def test_text_does_not_become_markup(chat, room, text, shown):
    chat.say(text, title="")
    chat.flush()
    assert room.texts == [shown]


@pytest.mark.parametrize("kind", ["telegram"])
def test_telegram_counts_a_mention_in_utf16(chat, room, webhook):
    chat.say("😀", title="", mention="42")
    chat.flush()
    entity = {"type": "text_mention", "offset": 3, "length": 3, "user": {"id": 42}}
    assert webhook.posts[0].json["entities"] == [entity]


def test_the_signing_vectors():
    assert dingtalk.sign("SECtest", 1700000000000) == "aZLLrriXgn05YbwaGR7knYsLeJADjr9NwLaNNKpxh4g="
    assert feishu.sign("secret", 1599360473) == "q4jswNiMy51J5JuQV566yJat0/lQ/c+22kINzUgKsGU="
    secret = "whsec_" + base64.b64encode(bytes(range(24))).decode()
    signature = standard.sign(secret, "msg_1", 1700000000, b'{"a":1}')
    assert signature == "v1,YOREwC5BRUvI4ezImQEgEteB7JbPr/Iy2YCZe049/5g="


def test_the_standardwebhooks_library_verifies_every_attempt_under_one_id(chat, webhook):
    chat.clock.set(int(time.time() * 1000))  # The library checks the age against the real clock.
    chat.connect(ops={"type": "webhook", "url": webhook.url, "secret": SECRET})
    webhook.answers.append((429, "", {"Retry-After": 7}))
    chat.say("12 个订单")
    chat.finish()
    first, second = webhook.posts
    for post in (first, second):
        event = Webhook(SECRET).verify(post.body, dict(post.headers))
        assert event["data"] == {"title": "[completed] report", "text": "12 个订单"}
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert int(second.headers["webhook-timestamp"]) - int(first.headers["webhook-timestamp"]) == 7


@pytest.mark.parametrize(("kind", "code"), [("dingtalk", "310000"), ("feishu", "19021")])
def test_an_error_under_http_200_is_a_failure_with_its_code(chat, room, code):
    chat.connect(ops=room.channel | {"secret": "another secret"})
    refs = chat.say("hi")
    chat.finish()
    (view,) = chat.views(refs)
    assert (view["state"], len(room.refused)) == ("failed", 1)
    assert code in view["reason"]


@every_kind
def test_replies_that_prove_nothing_are_never_taken_for_delivery(kind):
    classify = find(kind).classify
    assert classify(Reply(429, headers={"retry-after": "2"})).wait == 2_000
    assert classify(Reply(429, headers={"retry-after": "nan"})).kind == "retry"
    assert classify(Reply(503, headers={"retry-after": "soon"})).kind == "retry"
    assert classify(Reply(403, b"<html>")).kind == "permanent"
    for status in (500, 502, 503, 504):
        assert classify(Reply(status, b"<html>")).kind == "unknown"
    if kind != "webhook":
        assert classify(Reply(200, b"<html>Sign in</html>")).kind == "unknown"
    if kind not in ("webhook", "teams"):
        odd = (b"", b"[]", b"{}", b'{"a":"\xff"}', b'{"errcode":false,"code":"0","ok":1}')
        assert {classify(Reply(200, body)).kind for body in odd} == {"unknown"}


@pytest.mark.parametrize(
    ("kind", "status", "body", "outcome", "wait"),
    [
        ("slack", 410, "channel_is_archived", "permanent", None),
        ("discord", 204, "", "unknown", None),
        ("discord", 429, '{"retry_after": 1.25}', "retry", 1_250),
        ("telegram", 429, '{"ok": false, "parameters": {"retry_after": 9}}', "retry", 9_000),
        ("telegram", 400, '{"parameters": {"migrate_to_chat_id": -7}}', "permanent", None),
        ("telegram", 200, '{"ok": false, "error_code": 403}', "permanent", None),
        ("dingtalk", 200, '{"errcode": 130101}', "retry", None),
        ("dingtalk", 200, '{"errcode": 410100}', "retry", None),
        ("dingtalk", 200, '{"errcode": -1}', "unknown", None),
        ("dingtalk", 200, '{"errcode": 400101}', "permanent", None),
        ("feishu", 200, '{"StatusCode": 0}', "accepted", None),
        ("feishu", 200, '{"code": 11232}', "retry", None),
        ("feishu", 400, '{"code": 99991400}', "retry", None),
        ("feishu", 200, '{"code": 19024}', "permanent", None),
        ("wecom", 200, '{"errcode": 45009}', "retry", None),
        ("wecom", 200, '{"errcode": -1}', "unknown", None),
        ("wecom", 200, '{"errcode": 93000}', "permanent", None),
        ("yunzhijia", 200, '{"success": false, "errorCode": 7}', "permanent", None),
        ("bridge", 200, '{"ok": "true"}', "unknown", None),
        ("bridge", 502, '{"ok": false, "error": "refused"}', "permanent", None),
        ("bridge", 502, '{"ok": false, "error": "Outcome unknown"}', "unknown", None),
    ],
)
def test_a_providers_own_codes_are_read(kind, status, body, outcome, wait):
    got = find(kind).classify(Reply(status, body.encode()))
    assert (got.kind, got.wait) == (outcome, wait)


def test_discord_is_left_alone_when_it_says_that_its_bucket_is_empty(chat, webhook):
    chat.connect(ops={"type": "discord", "url": webhook.url})
    empty = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset-After": 8.5}
    webhook.answer = (200, {"id": "1"}, empty)
    refs = chat.say("one", "two")
    chat.flush()
    assert chat.states(refs) == ["delivered", "prepared"]
    assert [due - chat.clock.now() for due, _ in chat.due(ahead=60_000)] == [8_500]


@every_kind
def test_a_preview_is_what_would_be_posted_and_needs_no_secret(chat, room, webhook, kind):
    bridge.send(chat.sender, "<hi>", "Title")
    chat.connect(ops=dict.fromkeys(room.channel, "env:NOT_SET") | {"type": kind})
    preview = bridge.preview(chat.settings, "<hi>", "Title", now=chat.clock.now())
    (shown,), posted = preview["messages"], webhook.posts[0].json
    for key in ("sign", "timestamp", "msgUuid", "chat_id"):
        shown.pop(key, None), posted.pop(key, None)
    assert (preview["type"], shown) == (kind, posted)
