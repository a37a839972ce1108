"""Reminders, from the operations to what reaches the room."""

import pytest

from antline.chat import permit
from antline.chat.channels import slack
from antline.chat.provider import Outcome
from antline.chat.sender import Sender
from antline.chat.transport import NotSent
from antline.engine import keys
from antline.errors import Invalid, NotFound, Refused
from antline.ledger import lines
from antline.operations import notifications, plan, reminders, reports
from antline.spec.catalog import load_catalog
from antline.spec.settings import load_settings
from support.chat import webhook  # noqa: F401
from support.projects import Puppet

SETTINGS = """
defaults: {timezone: Asia/Shanghai, quiet: "00:00-23:00"}
channels: {ops: {type: slack, url: "%s"}, team: {type: slack, url: "env:TEAM_URL"}}
"""
UNUSED = "env:OPS_URL"


class Room:
    """It is 08:00 on Monday 2027-03-01 in Shanghai."""

    def __init__(self, project, url=UNUSED):
        self.scheduler = project.start("", at="2027-03-01 08:00", settings=SETTINGS % url)
        self.scope, self.settings = self.scheduler.scope, load_settings(project.jobs)
        self.advance, self.sent = self.scheduler.advance, self.scheduler.sent
        self.worker = Puppet(self.scheduler)

    def add(self, text="Call Bob", **options):
        return reminders.add(self.scope, self.settings, text, **options)["id"]

    def amend(self, id, text=None, **options):
        return reminders.amend(self.scope, self.settings, id, text, **options)

    def work_until(self, time):
        """Run what is due then, while nothing sends."""
        self.scheduler.set_time(time)
        for batch in self.worker.claim():
            self.worker.report(batch, "completed")

    def send(self, **how):
        ledger = self.scope.ledger
        due = ledger.backend.table.due(lines.CHAT, ledger.clock.now(), 100)
        Sender(ledger, self.settings, **how).flush([key for _, key in due])

    def outbox(self):
        return [view["state"] for view in notifications.listing(self.scope)][::-1]

    def heard(self):
        """The title and the first line of each message."""
        return [": ".join(sent.text.split("\n")[:3:2]) for sent in self.sent]


@pytest.fixture
def room(project):
    return Room(project)


def refuse(request):
    raise NotSent("Connection refused")


def test_a_reminder_is_posted_once_at_its_time_whatever_the_defaults_for_jobs(room):
    id = room.add(at="tomorrow 9am")
    [view] = reminders.listing(room.scope)
    assert (view["id"], view["next"], view["revision"]) == (id, "2027-03-02T01:00:00Z", 1)
    room.advance("24h59m")
    assert room.sent == []
    room.advance("1d")
    text = "Reminder\n\nCall Bob\n\nDue at 2027-03-02 09:00 Asia/Shanghai.\n"
    assert room.sent == [("ops", text + "Set by test at 2027-03-01 08:00.")]
    assert reminders.listing(room.scope) == []
    assert room.scheduler.tasks(id)[0].deliveries[0]["state"] == "delivered"


def test_a_recurring_reminder_comes_until_it_is_cancelled(room):
    id = room.add(schedule="every weekday at 9am", channel="TEAM")
    room.advance("7d")
    assert [sent.channel for sent in room.sent] == ["team"] * 5
    assert room.sent[-1].text.endswith(f"To stop it: antline remind cancel {id}")
    assert reminders.cancel(room.scope, id.upper())["next"] is None
    room.advance("2d")
    assert len(room.sent) == 5
    with pytest.raises(Refused, match="Cancelled by test"):
        room.amend(id, at="in 1h")


def test_the_recipient_is_not_the_author_and_is_mentioned_natively(project, webhook):  # noqa: F811
    room = Room(project, webhook.url)
    room.add("<!channel> lunch", at="noon", person="@U0BOB")
    room.work_until("2027-03-01 12:00")
    room.send()
    [text] = webhook.texts
    assert "&lt;!channel&gt; lunch" in text
    assert text.endswith("Set by test at 2027-03-01 08:00. <@U0BOB>")


def test_an_amendment_keeps_the_id_and_only_the_new_time_fires(room):
    id = room.add(at="10:00")
    view = room.amend(id, "Call Ana", at="9am")
    assert (view["id"], view["revision"], view["next"]) == (id, 2, "2027-03-01T01:00:00Z")
    room.advance("1h")
    assert room.heard() == ["Reminder: Call Ana"]
    room.advance("1d")
    with pytest.raises(Refused, match="give it a new time"):
        room.amend(id, "Call Cy")
    room.amend(id, at="in 10 minutes")
    room.advance("1d")
    assert room.heard() == ["Reminder: Call Ana"] * 2
    assert "missed" not in room.sent[-1].text


CHANGES = {
    "text": (lambda room, id: room.amend(id, "Call Ana"), ["Reminder: Call Ana"], []),
    "time": (lambda room, id: room.amend(id, at="10am"), [], ["Reminder: Call Bob"]),
    "cancel": (lambda room, id: reminders.cancel(room.scope, id), [], []),
}


def check(room, at_once, later):
    room.advance("1m")
    assert room.heard() == at_once
    room.advance("2h")
    assert room.heard() == at_once + later


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_retires_the_notice_that_is_prepared(room, kind):
    change, *expected = CHANGES[kind]
    id = room.add(at="9am")
    room.work_until("2027-03-01 09:00")
    assert room.outbox() == ["prepared"]
    change(room, id)
    assert room.outbox()[0] == "superseded"
    check(room, *expected)


@pytest.mark.parametrize("kind", CHANGES)
@pytest.mark.parametrize("ending", ["completed", "crashed before", None])
def test_a_task_in_flight_cannot_post_the_old_revision(room, kind, ending):
    change, *expected = CHANGES[kind]
    id = room.add(at="9am")
    room.scheduler.set_time("2027-03-01 09:00")
    [batch] = room.worker.claim()
    if ending == "crashed before":
        room.worker.report(batch, "crashed")
    change(room, id)
    if ending == "completed":
        room.worker.report(batch, ending)
    room.advance("10m")  # Until the lease of a silent worker has run out.
    check(room, *expected)


@pytest.mark.parametrize(("outcome", "heard"), [("accepted", []), ("retry", ["Reminder: Ana"])])
def test_a_send_under_way_is_replaced_only_if_it_comes_back_unsent(room, outcome, heard):
    id, ledger = room.add(at="9am"), room.scope.ledger
    room.work_until("2027-03-01 09:00")
    turn = ledger.change(lambda draft: permit.take(draft, "ops", slack))
    room.amend(id, "Ana")
    assert room.outbox() == ["starting"]
    ledger.change(lambda draft: permit.give_back(draft, turn, Outcome(outcome), slack.PACE))
    room.advance("1h")
    assert room.heard() == heard


@pytest.mark.parametrize(
    ("back", "title"), [("09:15:00", "Reminder"), ("09:15:01", "Reminder expired")]
)
def test_one_missed_by_more_than_15_minutes_gets_a_notice_that_it_expired(room, back, title):
    room.add(at="9am")
    room.scheduler.set_time(f"2027-03-01 {back}")
    room.advance("1d")
    assert room.heard() == [f"{title}: Call Bob"]


def test_why_gives_the_reason_for_an_expiry(room):
    id = room.add(at="9am")
    room.scheduler.set_time("2027-03-01 11:30")
    room.advance("1h")
    assert f"To see why: antline why {id} now" in room.sent[0].text
    answer = room.scheduler.why(id, "now")
    assert answer.status == "skipped"
    assert "It expired" in answer.reason
    assert "No worker ran it until 2027-03-01 11:30" in answer.reason


@pytest.mark.parametrize(("back", "title"), [("09:05", "Reminder"), ("14:00", "Reminder expired")])
def test_days_of_downtime_give_a_recurring_reminder_one_notice(room, back, title):
    room.add(schedule="0 9 * * *")
    room.scheduler.set_time(f"2027-03-04 {back}")
    room.advance("1d")
    assert room.heard() == [f"{title}: Call Bob", "Reminder: Call Bob"]
    assert "missed 3 times, from 2027-03-01 09:00" in room.sent[0].text
    assert "missed" not in room.sent[1].text


def test_a_notice_that_waits_for_a_dead_channel_expires_there(project, webhook):  # noqa: F811
    room = Room(project, webhook.url)
    id = room.add(at="9am")
    room.work_until("2027-03-01 09:00")
    room.send(post=refuse)
    room.work_until("2027-03-01 09:16")
    room.send()
    assert [text.split("\n")[0] for text in webhook.texts] == ["Reminder expired"]
    assert room.outbox() == ["superseded", "delivered"]
    assert "Connection refused" in room.scheduler.why(id, "now").reason


def test_a_sender_that_comes_back_before_the_worker_posts_nothing_late(project, webhook):  # noqa: F811
    room = Room(project, webhook.url)
    room.add(at="9am")
    room.work_until("2027-03-01 09:00")
    room.scheduler.set_time("2027-03-01 11:00")
    room.send()
    assert (webhook.texts, room.outbox()) == ([], ["superseded"])
    room.work_until("2027-03-01 11:00")
    room.send()
    assert [text.split("\n")[0] for text in webhook.texts] == ["Reminder expired"]


def test_a_notice_that_was_being_sent_when_the_next_came_is_not_dropped(project, webhook):  # noqa: F811
    def overtaken(request):
        room.work_until("2027-03-01 09:01")
        raise NotSent("refused")

    room = Room(project, webhook.url)
    room.add(schedule="0,1 9 * * *")
    room.work_until("2027-03-01 09:00")
    room.scheduler.set_time("2027-03-01 09:00:59")
    room.send(post=overtaken)
    room.scheduler.set_time("2027-03-01 09:30")
    room.send()
    assert "Due at 2027-03-01 09:00" in webhook.texts[0]


def test_a_recurring_reminder_does_not_pile_up_behind_a_dead_channel(room):
    room.add(schedule="every 10 minutes", person="U0BOB")
    for minute in range(0, 60, 10):
        room.work_until(f"2027-03-01 08:{minute:02}")
    room.advance()
    assert room.outbox() == ["superseded"] * 5 + ["delivered"]
    assert "missed 5 times, from 2027-03-01 08:00" in room.sent[0].text


def test_a_reminder_that_is_over_leaves_the_ledger_after_a_week(room):
    once, missed = room.add(at="9am"), room.add(at="8:10am")
    cancelled, live = room.add(schedule="0 9 * * *"), room.add(at="2027-06-01 09:00")
    room.scheduler.set_time("2027-03-01 09:00")
    room.advance()
    reminders.cancel(room.scope, cancelled)
    room.advance("6d")
    assert len(reminders.listing(room.scope, ended=True)) == 4
    room.advance("1d")
    assert [head.name for head in room.scope.heads()] == [live]
    draft = room.scope.ledger.read()
    for id in (once, missed, cancelled):
        assert draft.items([keys.definition("default", id)]) == [None]
        assert not [*draft.scan(keys.marks("default", id)), *draft.scan(keys.tasks("default", id))]


def test_job_files_neither_list_nor_disturb_a_reminder(project):
    room = Room(project)
    id = room.add(at="9am")
    assert reports.list_jobs(room.scope) == reports.jobs_page(room.scope)["items"] == []
    assert plan.plan(room.scope, load_catalog(project.jobs)) == []
    project.edit(room.scheduler, {f"{id}.yaml": "{schedule: '@daily', handler: h.ok}"})
    [broken] = reports.list_jobs(room.scope)
    assert "reminders' ids" in broken["reason"]
    project.edit(room.scheduler, {f"{id}.yaml": "{{{"})
    room.advance("1h")
    assert room.heard() == ["Reminder: Call Bob"]


def test_an_unclear_or_past_time_gets_a_question_and_changes_nothing(room):
    id = room.add(at="friday 3pm")
    for at, question in {
        "at 3": "03:00 or 15:00",
        "today 7am": "is past",
        "2026-01-01 09:00": "is past",
    }.items():
        with pytest.raises(Invalid, match=question):
            room.add(at=at)
        with pytest.raises(Invalid, match=question):
            room.amend(id, at=at)
    with pytest.raises(Invalid, match="On which day"):
        room.amend(id, at="4pm")
    assert [view["revision"] for view in reminders.listing(room.scope)] == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--at or --schedule"),
        ({"at": "9am", "schedule": "@daily"}, "--at or --schedule"),
        ({"at": "9am", "text": " "}, "empty"),
        ({"at": "9am", "text": "x" * 1001}, "at most 1,000"),
        ({"at": "9am", "channel": "taem"}, "Did you mean 'team'"),
        ({"at": "9am", "person": "x" * 200}, "their id in chat"),
        ({"schedule": "every 10s"}, "at most once a minute"),
        ({"schedule": "every day"}, "At what time"),
        ({"schedule": "0 24 * * *"}, "hour"),
    ],
)
def test_a_bad_reminder_is_refused_with_the_fix(local, options, message):
    with pytest.raises(Invalid, match=message):
        Room(local).add(**options)


def test_an_app_has_only_so_many_reminders(local, monkeypatch):
    monkeypatch.setattr(reminders, "MAX_REMINDERS", 1)
    room = Room(local)
    id = room.add(at="9am")
    with pytest.raises(Refused, match="limit"):
        room.add(at="9am")
    reminders.cancel(room.scope, id)
    room.add(at="9am")
    with pytest.raises(NotFound, match="remind list"):
        reminders.cancel(room.scope, "nightly")


def test_the_commands_set_a_reminder_that_a_real_worker_posts(local, webhook):  # noqa: F811
    local.write({"antline.yaml": SETTINGS % webhook.url})
    view = local.json("remind", "add", "喝水", "--schedule", "每周一早上9点", "--for", "U0BOB")
    assert "At 09:00, only on Monday; next on Mon " in local.cli("remind", "list").stdout
    assert "?" in local.cli("remind", "amend", view["id"], "--at", "3点", status=2).stderr
    local.up()
    amended = local.json("remind", "amend", view["id"], "--text", "开会", "--at", "in 2 seconds")
    assert (amended["id"], amended["revision"]) == (view["id"], 2)
    assert webhook.wait_for(1)[0].json["text"].startswith("Reminder\n\n开会\n")
    assert local.json("remind", "cancel", view["id"])["reason"].startswith("Cancelled by")
