import json
from dataclasses import replace
from itertools import count
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from antline.chat import bridge, outbox, permit
from antline.chat.capture import CapturingSender
from antline.chat.channels import slack
from antline.engine import slicer
from antline.errors import Forbidden, Frozen, Refused
from antline.ledger import Ledger
from antline.ledger.notice import Notice
from antline.migration.upgrade import upgrade
from antline.operations import maintenance, notifications, reminders, sync
from antline.operations.status import status
from antline.spec.catalog import load_catalog
from support.chat import webhook  # noqa: F401
from support.ledgers import JOBS, Crash, everything, failing, held, lived_in
from support.projects import Puppet, until

MINUTELY = "name: beat\nschedule: '* * * * *'\nhandler: h.ok\n"
WINDOWS = "name: rollup\nwindow: 1h\nhandler: h.ok\n"


def say(scheduler, text, app="default"):
    now = scheduler.clock.now()
    notice = Notice(outbox.new_id(now), "ops", "", text, now, app)
    scheduler.scope.ledger.change(lambda draft: outbox.prepare(draft, notice))


def just_before_the_next_commit(monkeypatch, table, action):
    commit = table.commit

    def late(groups):
        monkeypatch.setattr(table, "commit", commit)
        action()
        return commit(groups)

    monkeypatch.setattr(table, "commit", late)


def test_a_report_that_falls_due_in_a_freeze_waits_for_that_reason_and_runs_after_it(project):
    scheduler = project.start(JOBS, at="2027-03-01 08:55")
    maintenance.freeze(scheduler.scope, whole=True)
    scheduler = project.start(at="2027-03-01 08:56")  # A restart.
    scheduler.advance("9m")
    assert project.calls() == scheduler.sent == []
    assert scheduler.why("report", "2027-03-01 09:00").status == "waiting"
    assert "Frozen by test" in scheduler.why("report", "2027-03-01 09:00").reason
    assert status(scheduler.scope)["backlog"]["due"] == 3

    maintenance.unfreeze(scheduler.scope, whole=True)
    scheduler.advance()
    assert project.times("report") == project.times("rollup") == ["03-01 09:00"]
    assert [sent.text for sent in scheduler.sent] == ["[completed] report\n\nfine"]


@pytest.mark.parametrize(("missed", "ran"), [("all", [1, 2, 3]), ("latest", [3]), ("none", [])])
def test_the_slots_of_a_freeze_run_as_missed_says_or_are_skipped_in_its_name(local, missed, ran):
    scheduler = local.start(f"{MINUTELY}missed: {missed}", at="2027-03-01 00:00:30")
    maintenance.freeze(scheduler.scope)
    scheduler.advance("3m")
    maintenance.unfreeze(scheduler.scope)
    scheduler.advance()
    assert local.times() == [f"03-01 00:0{minute}" for minute in ran]
    for minute in {1, 2, 3} - {*ran}:
        answer = scheduler.why("beat", f"2027-03-01 00:0{minute}")
        assert (answer.status, "Frozen by test" in answer.reason) == ("skipped", True)


def test_a_freeze_is_not_blamed_for_the_downtime_before_it(local):
    scheduler = local.start(MINUTELY, at="2027-03-01 00:00:30")
    scheduler.set_time("2027-03-01 00:02:30")
    maintenance.freeze(scheduler.scope)
    scheduler.advance("2m")
    maintenance.unfreeze(scheduler.scope)
    blamed = ["Frozen" in scheduler.why("beat", f"2027-03-01 00:0{n}").reason for n in (1, 2, 3)]
    assert blamed == [False, False, True]


def test_a_long_freeze_raises_no_alarm(local):
    scheduler = local.start(f"{WINDOWS}expect: 2h")
    maintenance.freeze(scheduler.scope)
    scheduler.advance("5h1m")
    maintenance.unfreeze(scheduler.scope)
    scheduler.advance()
    assert (len(local.calls()), scheduler.sent) == (5, [])


def test_a_claim_that_was_decided_before_the_freeze_is_not_stored_after_it(project, monkeypatch):
    scheduler = project.start(WINDOWS)
    scheduler.set_time("2027-03-01 01:30")
    scope = scheduler.scope
    just_before_the_next_commit(
        monkeypatch, scope.ledger.backend.table, lambda: maintenance.freeze(scope, whole=True)
    )
    assert Puppet(scheduler).claim() == []
    assert status(scope)["mode"] == "frozen"


def test_a_send_that_was_decided_before_the_freeze_is_not_made_after_it(project, monkeypatch):
    scheduler = project.start(WINDOWS)
    say(scheduler, "hello")
    ledger = scheduler.scope.ledger
    # Its first write alone must do: the mode.
    cut_short = replace(scheduler.scope, ledger=Ledger(failing(ledger.backend, [1]), ledger.clock))

    def freeze():
        with pytest.raises(Crash):
            maintenance.freeze(cut_short)

    just_before_the_next_commit(monkeypatch, ledger.backend.table, freeze)
    assert ledger.change(lambda draft: permit.take(draft, "ops", slack)) is False
    scheduler.advance("1m")
    assert scheduler.sent == []
    maintenance.unfreeze(scheduler.scope)
    scheduler.advance()
    assert [sent.text for sent in scheduler.sent] == ["hello"]


def test_a_job_that_is_loaded_during_a_freeze_is_born_frozen(project, monkeypatch):
    scheduler = project.start(WINDOWS)
    scope = scheduler.scope
    project.write(f"{WINDOWS}---\n{MINUTELY}")
    catalog = load_catalog(project.jobs)
    (change,) = sync.compare(scope, catalog)
    just_before_the_next_commit(
        monkeypatch, scope.ledger.backend.table, lambda: maintenance.freeze(scope, whole=True)
    )
    scope.ledger.change(lambda draft: sync.apply(scope, catalog, change, draft))
    scheduler.advance("5m")
    assert project.calls() == []
    assert scheduler.job("beat").reason == "Frozen by test."


def test_an_interrupted_freeze_or_unfreeze_is_finished_by_repeating_it(project):
    scheduler = project.start(JOBS)
    scope, ledger, cut = scheduler.scope, scheduler.scope.ledger, 0
    say(scheduler, "hello")
    for writes in count():
        crashes = 0
        for operation, mode in ((maintenance.freeze, "frozen"), (maintenance.unfreeze, "open")):
            doomed = Ledger(failing(ledger.backend, [writes]), ledger.clock)
            try:
                operation(replace(scope, ledger=doomed), whole=True)
            except Crash:
                crashes += 1
            cut += status(scope)["out_of_step"]
            after = operation(scope, whole=True)
            assert (after["mode"], after["out_of_step"]) == (mode, 0)
        if not crashes:
            break
    assert cut
    scheduler.advance("1h1m")
    assert (project.times("rollup"), len(scheduler.sent)) == (["03-01 01:00"], 1)


def test_frozen_intake_accepts_nothing_new_and_finishes_the_rest(project):
    scheduler = project.start(JOBS.replace("retries: 0", "retries: 1"), at="2027-03-01 08:00")
    scope, settings = scheduler.scope, load_catalog(project.jobs).settings
    project.fail("2027-03-01T08:00:00Z")
    scheduler.advance("1h20s")
    project.mend()
    scheduler.emit("mail", "accepted")
    scheduler.backfill("rollup", "2027-02-01 00:00", "2027-02-01 01:00")
    say(scheduler, "prepared")
    maintenance.freeze(scope, intake=True)
    before = len(project.calls())

    sender = CapturingSender(scope.ledger, settings, print)
    for new in (
        lambda: scheduler.emit("mail", "new"),
        lambda: scheduler.run("report"),
        lambda: scheduler.backfill("rollup", "2027-01-01", "2027-01-02"),
        lambda: reminders.add(scope, settings, "Call", at="2027-04-01 09:00"),
        lambda: bridge.send(sender, "new"),
    ):
        with pytest.raises(Frozen, match="antline unfreeze"):
            new()
    left = maintenance.drain(scope)["left"]
    assert {each["kind"] for each in left} == {"waiting", "messages", "backfill", "prepared"}
    scheduler.advance("2h")
    finished = [call.get("start") or call["messages"] for call in project.calls()[before:]]
    assert sorted(finished, key=str) == [
        "2027-02-01T00:00:00Z",
        "2027-03-01T08:00:00Z",
        ["accepted"],
    ]
    assert "prepared" in [sent.text for sent in scheduler.sent]
    assert maintenance.drain(scope)["drained"]


def test_one_app_is_frozen_alone_though_it_shares_a_channel(project):
    scheduler = project.start(WINDOWS)
    scope, shop = scheduler.scope, replace(scheduler.scope, app="shop", tenant=True)
    sync.sync(shop, load_catalog(project.jobs))
    say(scheduler, "from shop", "shop")
    say(scheduler, "from default")
    maintenance.freeze(shop)
    scheduler.advance("1h1m")
    assert [call["app"] for call in project.calls()] == ["default"]
    assert [sent.text for sent in scheduler.sent] == ["from default"]

    with pytest.raises(Forbidden):
        maintenance.freeze(shop, whole=True)
    maintenance.freeze(scope, whole=True)
    with pytest.raises(Refused, match="whole ledger"):
        maintenance.unfreeze(scope)
    assert maintenance.unfreeze(scope, whole=True)["frozen_apps"] == {"shop": "frozen"}
    maintenance.unfreeze(shop)
    scheduler.advance()
    assert [call["app"] for call in project.calls()] == ["default", "shop"]
    assert scheduler.sent[-1].text == "from shop"


def test_drain_lists_what_runs_and_takes_back_what_the_dead_hold(project):
    scheduler = project.start(WINDOWS)
    scope = scheduler.scope
    scheduler.set_time("2027-03-01 01:30")
    (batch,) = Puppet(scheduler).claim()
    say(scheduler, "in flight")
    assert scope.ledger.change(lambda draft: permit.take(draft, "ops", slack))
    maintenance.freeze(scope, whole=True)
    view = maintenance.drain(scope, whole=True)
    assert [each["kind"] for each in view["left"]] == ["running", "starting"]
    assert (view["drained"], view["left"][0]["id"]) == (False, batch.calls[0].id)

    scheduler.set_time("2027-03-01 01:35")
    view = maintenance.drain(scope, whole=True)
    assert view["drained"]
    assert view["unknown"][0]["id"] == next(notifications.listing(scope, ["unknown"]))["id"]
    assert scheduler.tasks("rollup")[0].status == "ready"


def test_a_frozen_ledger_keeps_its_digest_while_workers_slicers_and_pruning_go_on(project):
    project.write({"brief.yaml": "window: 1h\nhandler: h.ok\nkeep: 2h\nexpect: 2h"})
    scheduler = lived_in(project)
    ledger = scheduler.scope.ledger
    first, before = upgrade(held(project.store, scheduler)), everything(project.store)
    scheduler.advance("2d")
    slicer.tick(ledger)
    ledger.backend.table.prune(ledger.clock.now())
    sync.refresh(scheduler.scope, project.jobs)
    assert everything(project.store) != before  # The delayed message was announced, for one.
    later = upgrade(held(project.store, scheduler))
    assert (later["ready"], later["digest"]) == (True, first["digest"])


def test_a_running_up_finishes_its_task_and_then_rests_until_it_is_unfrozen(local, webhook):  # noqa: F811
    local.env |= {"ANTLINE_BRIDGE_TOKEN": "b" * 32, "OPS_URL": webhook.url}
    local.write({"antline.yaml": "channels: {ops: {type: slack, url: 'env:OPS_URL'}}"})
    local.write("name: slow\nschedule: '* * * * * *'\nhandler: h.hold\ndeliver: [ops]")
    local.cli("app", "add", "shop")
    up = local.up()
    until(local.calls)
    assert local.json("freeze")["mode"] == "frozen"
    assert local.json("drain", "--timeout", "0", status=1)["left"][0]["job"] == "slow"
    request = Request(
        f"{up.url}/chatnode", b'{"text": "x"}', {"Authorization": "Bearer " + "b" * 32}
    )
    with pytest.raises(HTTPError) as refusal:
        urlopen(request)
    assert (refusal.value.code, "Frozen" in json.load(refusal.value)["error"]) == (502, True)

    local.release()
    assert "Nothing is left" in local.cli("drain").stdout
    digest = local.json("migrate")["digest"]
    status = local.json("status")
    assert (status["format"], status["backlog"]["prepared"]) == (1, 1)
    assert status["tick_age"] is not None
    assert [worker["online"] for worker in status["workers"]] == [True]
    assert "antline unfreeze" in local.cli("emit", "mail", "1", status=1).stderr
    assert local.json("migrate")["digest"] == digest
    assert (len(local.calls()), webhook.posts) == (1, [])

    assert local.json("freeze", "--app", "Shop")["app"] == "shop"
    assert "shop is frozen" in local.cli("unfreeze").stdout
    until(lambda: len(local.calls()) > 1 and webhook.posts)
