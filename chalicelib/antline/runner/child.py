"""A handler's process: it reads a batch from its socket, makes the calls, and reads the next."""

import logging
import os
import socket
import sys
import threading

from msgspec import json

from antline import actions
from antline.runner import output
from antline.runner.attempts import Attempts
from antline.runner.protocol import Batch, News, Pulse
from antline.spec.secrets import scrub
from antline.timing.instants import find_zone

_encode, _decode_batch = json.Encoder().encode, json.Decoder(Batch).decode


def prepare() -> None:
    """Done once, before the forks: in each process it would copy the pages that it touches."""
    sys.stdout = sys.stderr = open(  # noqa: SIM115
        1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False
    )
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    actions.find(["handler"])
    find_zone("UTC")


def serve(link: socket.socket, spool: int, folder: str) -> None:
    os.dup2(spool, 1)
    os.dup2(spool, 2)
    printed = sys.stdout
    lines = link.makefile("rb")
    lock = threading.Lock()  # A handler's threads may report progress too.

    def send(news: News) -> None:
        with lock:
            link.sendall(_encode(news) + b"\n")
            if type(news) is Pulse and news.is_awaited:
                lines.readline()  # The worker answers once it is stored.

    def take_output() -> str:
        if not printed.closed:
            printed.flush()
        text = output.take(spool)
        return text and scrub(text)

    for name in json.decode(lines.readline()):
        os.environ.pop(name, None)
    for line in lines:
        Attempts(_decode_batch(line), folder, send, take_output).make()
