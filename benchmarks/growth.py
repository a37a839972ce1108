"""The usual size, and ten times that: time for each task, memory, `list`, `verify` and idling."""

import time
from pathlib import Path

import psutil

from antline.backends import connect
from antline.ledger import Ledger
from antline.operations import messaging
from antline.operations.scope import Scope
from benchmarks.harness import lines, running, scratch, timed, wait_until
from benchmarks.throughput import windows

ANTLINE = ("-m", "antline")


def work_off(folder: Path, count: int) -> str:
    began = time.perf_counter()
    with running(folder, *ANTLINE, "up", "--until-idle", "--fail-on-error") as up:
        process, peak = psutil.Process(up.pid), 0
        while up.poll() is None:  # The kernel's own peak would include ours, from before the exec.
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    took = time.perf_counter() - began
    if up.returncode or lines(folder) != count:
        raise RuntimeError(f"{lines(folder)} of {count} tasks ran.")
    size = (folder / "ledger.db").stat().st_size / 1e6
    return f"{took / count * 1e6:.0f} µs a task, {peak / 1e6:.0f} MB, file {size:,.0f} MB"


def history(count: int, more: str = "") -> None:
    with scratch() as folder:
        job = windows(count, f"concurrency: 2, {more}", seconds=1)
        (folder / "jobs/job.yaml").write_text(job)
        figures = work_off(folder, count)
        took = timed(folder, "verify", "job")
        print(f"  {count:>10,} windows {more}: {figures}, verify {took:.2f} s")


def messages(count: int) -> None:
    with scratch() as folder:
        (folder / "jobs/job.yaml").write_text("{topic: t, batch: 1, handler: task.message}")
        scope = Scope(Ledger(connect(str(folder / "ledger.db"))), "default", "benchmark")
        messaging.emit(scope, "t", range(count))
        scope.ledger.close()
        del scope
        print(f"  {count:>10,} waiting messages: {work_off(folder, count)}")


def idle(count: int) -> None:
    with scratch() as folder:
        for first in range(0, count, 100):
            jobs = (
                f"{{name: j{n}, schedule: '{n % 60} {n % 24} 29 2 *', handler: task.slot}}"
                for n in range(first, first + 100)
            )
            (folder / f"jobs/{first}.yaml").write_text("\n---\n".join(jobs))
        with running(folder, *ANTLINE, "up", "--port", "0") as up:
            wait_until(lambda: "Serving" in (folder / "log").read_text())
            process = psutil.Process(up.pid)
            time.sleep(2)
            share, memory = process.cpu_percent(20), process.memory_info().rss / 1e6
        took = timed(folder, "list")
        print(
            f"  {count:>10,} idle jobs: {share:.1f}% of a core, {memory:.0f} MB, list {took:.2f} s"
        )


def main() -> None:
    print("\nGrowth, in one run each")
    for count in (100, 10_000, 100_000):
        idle(count)
    for count in (100_000, 1_000_000):
        messages(count)
    for count in (1_000_000, 10_000_000):
        history(count)
    for count in (1_000_000, 3_000_000):
        history(count, "keep: 5s")


if __name__ == "__main__":
    main()
