"""What the benchmarks share: the task, scratch projects, interleaved rounds and the table."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", "3"))
HERE = Path(__file__).parent


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder with the task in it. It is beside the checkout, since /tmp may be in memory."""
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=HERE) as name:
        folder = Path(name)
        (folder / "jobs").mkdir()
        shutil.copy(HERE / "task.py", folder / "jobs")
        yield folder


def environment(folder: Path) -> dict[str, str]:
    paths = os.pathsep.join(map(str, (folder / "jobs", HERE / "peers")))
    return {"ANTLINE_JOBS": "jobs", "ANTLINE_STORE": "ledger.db", **os.environ, "PYTHONPATH": paths}


@contextmanager
def running(folder: Path, *words: str, **variables: str) -> Iterator[subprocess.Popen]:
    """`python WORDS` in the background, with its output in the file `log`."""
    with (folder / "log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder, env=environment(folder) | variables,
            stdout=log, stderr=log, start_new_session=True,
        )  # fmt: skip
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, 9)
        process.wait()


def run(folder: Path, *words: str, **variables: str) -> None:
    with running(folder, *words, **variables) as process:
        if process.wait():
            raise RuntimeError((folder / "log").read_text()[-2000:])


def timed(folder: Path, *words: str) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        run(folder, "-m", "antline", *words)
        times.append(time.perf_counter() - began)
    return min(times)


class _Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@cache
def endpoint() -> str:
    """The URL of a loopback server that accepts any POST."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Endpoint)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def wait_until(condition: Callable[[], object], seconds: float = 600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The benchmark did not finish.")
        time.sleep(0.1)


def lines(folder: Path) -> int:
    path = folder / "ran"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def ran(folder: Path, expected: int) -> dict[str, float]:
    """When each task ran. A result counts only if every one ran, and ran once."""
    rows = [line.rsplit(" ", 1) for line in (folder / "ran").read_text().splitlines()]
    times = {name: float(at) for name, at in rows}
    if not len(rows) == len(times) == expected:
        raise RuntimeError(
            f"{expected} tasks were due: {len(times)} ran, {len(rows)} times in all."
        )
    return times


def compare(
    title: str, unit: str, contenders: dict[str, Callable[[], float]], less_is_better: bool = False
) -> dict[str, float]:
    """Run the contenders in turn, round after round. Ratios are of the first to each other."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, measure in contenders.items():
            samples[name].append(measure())
    medians = {name: statistics.median(values) for name, values in samples.items()}
    ours = next(iter(medians.values()))
    print(f"\n{title}, in {unit}: the median of {ROUNDS}, the range, and antline's lead")
    for place, (name, values) in enumerate(samples.items()):
        lead = medians[name] / ours if less_is_better else ours / medians[name]
        spread = f"{_number(min(values))} to {_number(max(values))}"
        ratio = f"{lead:.1f}x" if place and not name.startswith("antline") else ""
        print(f"  {name:44} {_number(medians[name]):>9}  {spread:22} {ratio}", flush=True)
    return medians


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
