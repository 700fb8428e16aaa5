"""Starts the demo's parts, and stops them again."""

import fcntl
import logging
import secrets
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from waitress.server import create_server

import bitfinch
from bitfinch import BitfinchError, Learner
from bitfinch_demo import BASE_MODEL
from bitfinch_demo.demo import Demo
from bitfinch_demo.server import MOST_REQUEST_BYTES, create_app
from bitfinch_demo.sources import Source
from bitfinch_demo.sources.browser import Browser
from bitfinch_demo.sources.simulator import Simulator
from bitfinch_demo.sources.termux import TermuxSensors
from bitfinch_demo.teacher import Teacher
from bitfinch_demo.termux import commands
from bitfinch_demo.termux.companion import accompany

TICK_SECONDS = 0.5


def serve(source: Source, folder: Path, port: int, open_page: bool) -> None:
    """Serves until Ctrl-C or a signal to end."""
    name = "simulator" if isinstance(source, Simulator) else "phone"  # made-up motion must not teach the real model
    profile, stop = folder / f"{name}.profile", Event()
    with _alone_in(folder), _listener(port) as listener, _learner(profile) as learner:
        demo = Demo(Teacher(learner, folder / f"{name}-lessons.json"), source)
        address = _start_server(demo, listener)
        threads = [Thread(target=_listen, args=(demo, stop))]
        if isinstance(source, TermuxSensors):
            threads.append(Thread(target=accompany, args=(demo, source.has_spoken, folder, address, stop)))
        if open_page:
            threads.append(Thread(target=_open, args=(address, stop)))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: stop.set())
        print(address, flush=True)
        print(f"Source: {source.name}. What it learns is kept in {profile}. Ctrl-C stops it.", file=sys.stderr)
        for thread in threads:
            thread.start()
        try:
            while not stop.is_set():
                time.sleep(TICK_SECONDS)
                demo.tick(time.time())
        finally:
            stop.set()
            for thread in threads:
                thread.join()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BitfinchError(f"another demo is using {folder}. Stop it first") from None
        yield


def _listener(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BitfinchError(f"cannot listen on port {port}; choose another with --port. {error.strerror}") from None


def _learner(profile: Path) -> Learner:
    model = bitfinch.load(BASE_MODEL, threads=1)
    try:
        return Learner(model, profile)
    except BitfinchError:  # an upgrade may have brought another base model
        return Learner(model, profile, rebase=True)


def _start_server(demo: Demo, listener: socket.socket) -> str:
    """Returns the page's address. The token is in its fragment, which a browser does not send."""
    port, token = listener.getsockname()[1], secrets.token_urlsafe(16)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page's files briefly outnumber the threads
    app = create_app(demo, token, port)
    server = create_server(app, sockets=[listener.dup()], max_request_body_size=MOST_REQUEST_BYTES)
    Thread(target=server.run, daemon=True).start()
    return f"http://127.0.0.1:{port}/#{token}"


def _listen(demo: Demo, stop: Event) -> None:
    try:
        demo.listen(stop)
    except commands.TermuxError as error:
        if not stop.is_set():
            demo.source, demo.problem = Browser(), f"{error}. Until then the browser's sensors are used."
            print(demo.problem, file=sys.stderr)
            demo.listen(stop)


def _open(address: str, stop: Event) -> None:
    with suppress(commands.TermuxError):  # the address is printed too
        commands.run("termux-open-url", address, stop=stop)
