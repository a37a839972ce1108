"""What AWS would bill: the real functions' calls, recorded in a model, at list prices."""

from collections import Counter

from antline.operations import backfills, messaging
from benchmarks.aws_model.cloud import HOUR, MINUTE, SECOND, START, Cloud

# Dollars for a million, in us-east-1, with no free tier.
PRICES = {
    "write units": 0.625,
    "index units": 0.625,
    "read units": 0.125,
    "queue requests": 0.40,
    "invocations": 0.20,
    "GB-seconds": 16.6667,
    "log bytes": 0.50 / 1024**3 * 1e6,
}
TICKS_A_MONTH = 30 * 24 * 60
# Five pollers that each ask the empty queue every 20 s; one custom metric; two alarms.
STANDING = {"polling": 5 * 3 * TICKS_A_MONTH * 0.40 / 1e6, "metric": 0.30, "alarms": 0.20}


def jobs(number: int, keys: str) -> str:
    lines = (f"{{name: job-{n}, handler: modelled.work, {keys}}}" for n in range(number))
    return "\n---\n".join(lines)


def recorded(definitions: str, length: int, action=lambda cloud: None) -> tuple[Counter, int]:
    """The meter and the tasks of a stretch of time, in a deployment that is warm."""
    with Cloud(definitions) as cloud:
        cloud.run_until(START + 30 * SECOND)
        cloud.meter.clear()
        cloud.ran.clear()
        cloud.spawn(lambda: action(cloud))
        cloud.run(length)
        return cloud.meter, len(cloud.ran)


def idle_tick() -> dict[str, float]:
    meter, tasks = recorded(jobs(100, "schedule: '0 12 * * *'"), HOUR)
    assert tasks == 0
    return {name: amount / 60 for name, amount in meter.items()}


def per_task(definitions: str, length: int, expected: int, action=lambda cloud: None) -> dict:
    """Less what the ticks would have cost anyway."""
    meter, tasks = recorded(definitions, length, action)
    assert tasks == expected, f"{tasks} of {expected} tasks ran."
    idle = idle_tick()
    return {name: (meter[name] - idle.get(name, 0) * length / MINUTE) / tasks for name in meter}


def backfill(end: str, tasks: int, seconds: float) -> dict:
    def start(cloud: Cloud) -> None:
        backfills.start(cloud.scope, "job-0", "2026-01-01", end)

    each = per_task(jobs(1, f"window: 1h, input: {seconds}"), 30 * MINUTE, tasks, start)
    each["GB-seconds"] -= seconds / 2  # The handler's own time, at 512 MB.
    return each


def messages(calls: int, size: int, batch: int = 1) -> dict:
    """For each message."""

    def send(cloud: Cloud) -> None:
        for _ in range(calls):
            messaging.emit(cloud.scope, "orders", [{"order": n} for n in range(size)])
            cloud.sleep(2 * SECOND)

    job = jobs(1, f"topic: orders, batch: {batch}")
    each = per_task(job, 20 * MINUTE, calls * size // batch, send)
    return {name: amount / batch for name, amount in each.items()}


def dollars(each: dict[str, float]) -> float:
    return sum(each.get(name, 0) * price for name, price in PRICES.items())


def main() -> None:
    rows = {
        "A backfill of quick tasks": lambda: backfill("2027-01-01", 8_760, 0),
        "A backfill, one by one": lambda: backfill("2026-02-01", 744, 0.2),
        "Messages by the 1,000, batch 100": lambda: messages(5, 1_000, 100),
        "Messages by the 1,000, batch 1": lambda: messages(5, 1_000),
        "A lone cron task, hourly": lambda: per_task(jobs(50, "schedule: '0 * * * *'"), HOUR, 50),
        "A lone cron task, every minute": lambda: per_task(
            jobs(10, "schedule: '* * * * *'"), HOUR, 600
        ),
        "A lone message": lambda: messages(300, 1),
        "A lone cron task and its digest": lambda: per_task(
            jobs(1, "schedule: '*/5 * * * *', deliver: ops, notify: always"), 5 * HOUR, 60
        ),
        "An idle tick, 100 jobs": idle_tick,
    }
    columns = ["calls", "bytes", "wakes", *[*PRICES][:-1]]
    print(f"\n{'For each':32}", *(f"{name:>{len(name) + 2}}" for name in columns), "  $ a million")
    for title, measure in rows.items():
        each = measure()
        cells = (f"{each.get(n, 0):>{len(n) + 2}.{0 if n == 'bytes' else 3}f}" for n in columns)
        print(f"{title:32}", *cells, f"{dollars(each):13.2f}", flush=True)
    month = {"ticks": dollars(each) * TICKS_A_MONTH / 1e6, **STANDING}
    parts = ", ".join(f"{name} ${amount:.2f}" for name, amount in month.items())
    print(f"An idle month with 100 jobs: ${sum(month.values()):.2f} ({parts})")


if __name__ == "__main__":
    main()
