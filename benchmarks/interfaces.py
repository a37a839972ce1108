"""The console, the API, the bridge and the commands, on a small ledger and on a large one.

The engine makes the history: every job has run, and one of them has had a window each minute for
nearly two years, of which one in a thousand failed. Times are of whole requests and commands.
"""

import json
import statistics
import time
from pathlib import Path

import urllib3

from antline.spec.settings import load_settings
from antline.testing import Scheduler
from antline.web.app import Web
from antline.web.server import serve
from benchmarks.harness import endpoint, scratch, timed

SIZES = (10, 2_000), (10_000, 1_000_000)
"""Jobs and tasks."""
REQUESTS = 15
GOAL_MS = 150
TOKEN = "benchmark"
HANDLER = """
def run(event, context):
    if event["detail"]["input"] or context.time.timestamp() // 60 % 1000 == 7:
        raise RuntimeError(f"no rows at {event['time']}")
    return {"count": 1, "digest": "1 row"}
"""
PATHS = """
/ /jobs /jobs?search=job-9999 /jobs?state=paused /jobs?state=troubled /jobs/job-1 /jobs/busy
/jobs/busy?zoom=all /jobs/busy?zoom=12mo&at=2026-06-01 /jobs/busy?zoom=1mo&at=2026-07-01
/jobs/busy?zoom=1d&at=2026-06-01&why=2026-06-01T12:00 /jobs/busy/backfill?from=2026-01-01&to=now
/jobs/busy/backfill?from=7d+ago&to=now&downstream=on
/jobs/busy/definition /jobs/busy/tasks /jobs/busy/tasks?status=failed
/jobs/busy/tasks?status=skipped /jobs/busy/tasks/{task} /errors /messages /messages/orders /outbox
/reminders /workers /apps /audit /audit?job=busy
/v1/jobs /v1/jobs?state=paused /v1/jobs/busy/tasks /v1/jobs/busy/verify /v1/errors /v1/topics
/v1/outbox /v1/audit /v1/status /metrics
"""
POSTS = {
    "/chatnode": {"text": "hello", "channel": "hook"},
    "/v1/topics/orders/messages": {"messages": [1]},
    "/v1/jobs/job-1/pause": {},
    "/v1/jobs/job-1/run": {},
}
COMMANDS = (
    "--help", "next @daily", "list", "status", "tasks busy", "logs busy", "why busy 2026-12-31",
    "verify busy --from 2026-12-31T23:00 --to 2027-01-01", "pause job-2", "run job-3",
    "backfill busy --from 2026-01-01 --to 2027-01-01 --missing --dry-run", "emit orders 1",
    "send hello --channel hook", "outbox", "check", "plan",
)  # fmt: skip


def main() -> None:
    for jobs, tasks in SIZES:
        measure(jobs, tasks)


def measure(jobs: int, tasks: int) -> None:
    with scratch() as folder, Scheduler(folder / "jobs", str(folder / "ledger.db")) as scheduler:
        _make_history(scheduler, folder / "jobs", jobs, tasks)
        heads = [*scheduler.scope.heads()]
        ran = sum(head.totals.get(word, 0) for head in heads for word in ("completed", "failed"))
        print(f"\n{len(heads):,} jobs, {ran:,} tasks, in ms: median, slowest, median CPU")
        del heads
        task = scheduler.tasks("busy", "failed")[0].id
        web = Web(scheduler.scope.ledger, load_settings(folder / "jobs"), TOKEN, TOKEN)
        server = serve(web, "127.0.0.1", 0)
        try:
            _measure(server.port, task)
        finally:
            server.stop()
        for command in COMMANDS:
            print(
                f"  antline {command:69}{timed(folder, *command.split()) * 1000:7.0f}", flush=True
            )


def _make_history(scheduler: Scheduler, folder: Path, count: int, tasks: int) -> None:
    common = {"handler": "rows.run", "retries": 0, "keep": "1000d"}
    minutes = tasks - (count - 1)
    start = time.strftime("%FT%TZ", time.gmtime(1798761600 - 60 * minutes))  # Before 2027.
    jobs = [{"name": "busy", "window": "1m", "offset": "0s", "start": start, **common}]
    jobs += [
        {"name": f"job-{n}", "schedule": "0 0 * * *", "input": n % 100 == 0, **common}
        for n in range(1, count)
    ]
    for first in range(0, count, 500):
        text = "\n---\n".join(map(json.dumps, jobs[first : first + 500]))
        (folder / f"jobs-{first}.yaml").write_text(text)
    (folder / "rows.py").write_text(HANDLER)
    hook = {"type": "webhook", "url": endpoint()}
    channels = {"ops": {"type": "slack", "url": "env:OPS_URL"}, "hook": hook}
    (folder / "antline.yaml").write_text(json.dumps({"channels": channels, "alerts": "ops"}))
    scheduler.set_time("2026-12-31 23:59:30")
    scheduler.advance("1m")
    for number in range(1_000):
        scheduler.emit("orders", {"id": number})


def _measure(port: int, task: str) -> None:
    pool = urllib3.HTTPConnectionPool("127.0.0.1", port, retries=False)
    login = pool.request("GET", f"/login?token={TOKEN}", redirect=False)
    cookie = login.headers["Set-Cookie"].partition(";")[0]
    headers = {"Cookie": cookie, "Authorization": f"Bearer {TOKEN}"}

    def fetch(path: str) -> tuple[float, float]:
        began, spent = time.perf_counter(), time.process_time()
        method, url = "POST" if path in POSTS else "GET", path.format(task=task)
        reply = pool.request(method, url, json=POSTS.get(path), headers=headers, redirect=False)
        if reply.status not in (200, 201):
            raise RuntimeError(f"{path} answered {reply.status}.")
        return (time.perf_counter() - began) * 1000, (time.process_time() - spent) * 1000

    for path in [*PATHS.split(), *POSTS]:
        fetch(path)  # The first request imports the view and compiles its templates.
        times, work = zip(*(fetch(path) for _ in range(REQUESTS)), strict=True)
        verdict = f"  over {GOAL_MS}" if statistics.median(times) > GOAL_MS else ""
        figures = (statistics.median(times), max(times), statistics.median(work))
        print(f"  {path:56}{''.join(f'{each:7.0f}' for each in figures)}{verdict}", flush=True)


if __name__ == "__main__":
    main()
