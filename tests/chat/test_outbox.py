import subprocess
import sys

import pytest

from antline.chat import outbox
from antline.errors import Invalid, NotFound, Refused
from antline.ledger import Draft, lines
from antline.ledger.notice import Notice
from antline.operations import pages
from support.chat import HANG_UP, NOW

DAY = 86_400_000


def one_of_each(chat, webhook):
    """The ids of a delivered, a failed, an unknown and a prepared notice."""
    chat.connect(ops={"type": "webhook", "url": webhook.url})
    webhook.answers += [(200, ""), (400, ""), HANG_UP]
    refs = chat.say("delivered", "failed", "unknown", title="")
    chat.flush()
    return [id for _, id in refs + chat.say("prepared", title="")]


def texts(chat, limit=50, **filters):
    """Every page of a listing."""
    found, cursor = [], None
    while True:
        page = pages.cut(outbox.rows(chat.ledger.read(), cursor=cursor, **filters), limit)
        found += [view["text"] for view in page["items"]]
        if not (cursor := page["next"]):
            return found


def test_preparing_is_one_write_and_no_read():
    class Unreadable:
        max_keys, max_bytes = 100, 4_000_000

    draft = Draft(Unreadable(), NOW)
    outbox.prepare(draft, Notice(outbox.new_id(NOW), "ops", "\x01" * 10**6, "\x01" * 10**6, NOW))
    group = draft.group()
    (item,) = group.puts
    assert (item.line, item.due, group.expect, len(draft.wakes)) == (lines.CHAT, NOW, {}, 1)
    assert len(item.data) < 390_000


def test_the_outbox_loads_nothing_heavy():
    code = "import sys, antline.chat.outbox; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "urllib3", "urllib.request", "antline.spec.settings"} & set(loaded)


def test_a_view_has_the_whole_message_and_its_times(any_chat, webhook):
    any_chat.connect(ops={"type": "slack", "url": webhook.url})
    (ref,) = any_chat.say("bad byte \udcff", task="t1")
    any_chat.clock.advance(1_000)
    webhook.answer = lambda post: any_chat.clock.advance(1_000) or (200, "ok")
    any_chat.flush()
    view, missing = any_chat.views([ref, ("ops", "nothing")])
    assert missing is None
    assert view == {
        "id": ref[1],
        "channel": "ops",
        "state": "delivered",
        "title": "[completed] report",
        "text": "[completed] report\n\nbad byte ?",
        "reason": None,
        "app": "default",
        "job": "report",
        "task": "t1",
        "attempts": 1,
        "receipt": None,
        "created_at": "2027-01-15T08:00:00Z",
        "started_at": "2027-01-15T08:00:01Z",
        "finished_at": "2027-01-15T08:00:02Z",
    }


def test_only_a_prepared_notice_is_superseded(any_chat, webhook):
    def supersede(ref):
        return any_chat.ledger.change(lambda draft: outbox.supersede(draft, *ref))

    any_chat.connect(ops={"type": "slack", "url": webhook.url})
    old, new = any_chat.say("at 9", "at 10", title="")
    while_starting = []
    webhook.answer = lambda post: while_starting.append(supersede(new)) or (200, "ok")
    assert supersede(old)
    any_chat.finish()
    assert (while_starting, supersede(new), webhook.texts) == ([False], False, ["at 10"])
    assert any_chat.states([old, new]) == ["superseded", "delivered"]


def test_a_listing_is_newest_first_filtered_and_paged(any_chat, webhook):
    one_of_each(any_chat, webhook)
    any_chat.say("other", channel="ops-2", app="shop", title="")
    any_chat.say("last", title="")
    everything = ["last", "other", "prepared", "unknown", "failed", "delivered"]
    assert texts(any_chat) == texts(any_chat, limit=4) == everything
    assert texts(any_chat, states=[" Unknown", "delivered"], limit=1) == ["unknown", "delivered"]
    assert texts(any_chat, channel="ops-2") == texts(any_chat, app="shop") == ["other"]
    assert texts(any_chat, channel="\udcff" * 5_000) == []
    with pytest.raises(Invalid, match="Did you mean 'failed'"):
        texts(any_chat, states=["faild"])


def test_finding_the_unsettled_reads_no_history(chat, webhook, monkeypatch):
    one_of_each(chat, webhook)
    for ref in chat.say(*["old"] * 50):
        chat.ledger.change(lambda draft, ref=ref: outbox.supersede(draft, *ref))
    table, read = chat.ledger.backend.table, []
    real = table.range
    monkeypatch.setattr(table, "range", lambda *args: read.extend(real(*args)) or real(*args))
    assert texts(chat, states=outbox.UNSETTLED) == ["prepared", "unknown", "failed"]
    assert len(read) < 10


def test_only_an_unknown_notice_is_settled(any_chat, webhook):
    def settle(id, outcome, **more):
        return any_chat.ledger.change(lambda draft: outbox.settle(draft, id, outcome, **more))

    _, failed, unknown, _ = one_of_each(any_chat, webhook)
    with pytest.raises(Refused, match="is failed"):
        settle(failed, "delivered")
    with pytest.raises(Invalid, match="delivered or failed"):
        settle(unknown, "prepared")
    with pytest.raises(NotFound):
        settle(unknown, "delivered", app="another")
    view = settle(unknown, "delivered")
    assert (view["id"], view["state"], settle(unknown, "delivered")) == (unknown, "delivered", view)


def test_what_may_have_been_posted_is_not_dropped(any_chat, webhook):
    def drop(id):
        return any_chat.ledger.change(lambda draft: outbox.drop(draft, id))["state"]

    delivered, failed, unknown, prepared = one_of_each(any_chat, webhook)
    assert [drop(failed), drop(prepared), drop(prepared)] == ["dropped"] * 3
    with pytest.raises(Refused, match=f"outbox settle {unknown}"):
        drop(unknown)
    with pytest.raises(Refused, match="is delivered"):
        drop(delivered)
    for id in ("", "x" * 5_000, "\udcff"):
        with pytest.raises(NotFound):
            drop(id)
    any_chat.finish()
    assert len(webhook.posts) == 3


def test_only_what_is_done_with_expires(chat, webhook):
    one_of_each(chat, webhook)
    chat.ledger.backend.table.prune(NOW + 29 * DAY)
    assert len(texts(chat)) == 4
    chat.ledger.backend.table.prune(NOW + 9_999 * DAY)
    assert texts(chat) == ["prepared", "unknown", "failed"]
