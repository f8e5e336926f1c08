"""The atrium command as a child of this process: a private server, or the Go side of a batch."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import sys
import threading
import time
import weakref
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from . import errors
from ._finalizers import on_collect
from ._wire import _dial

_ROLE = "python2"  # as in internal/tool/pyhost, which describes the protocol
_POLL_SECONDS = 0.05
_BUNDLED = Path(__file__).with_name("bin") / "atrium"
_children: weakref.WeakSet[Child] = weakref.WeakSet()


def command() -> str:
    """Returns the atrium command that came with this package, or else the one on PATH."""
    if found := shutil.which(_BUNDLED) or shutil.which("atrium"):
        return os.fspath(found)
    raise errors.UnsupportedError(
        'the "atrium" command is neither in this package nor on PATH; install it again with Go on PATH'
    )


def main() -> NoReturn:
    """Is the script "atrium" that pip installs."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so they would be after exec
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(_BUNDLED, ["atrium", *sys.argv[1:]])


def _end(link: socket.socket, pid: int, parent: int) -> None:
    link.close()
    if os.getpid() == parent:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, 0)


class Child:
    """A process that ends when it is closed or collected, or when this one ends, however that happens."""

    def __init__(self) -> None:
        self._path = command()
        self._link, theirs = socket.socketpair()
        self._link.settimeout(None)
        with theirs:
            self.pid = os.posix_spawn(
                self._path,
                ["atrium-python"],
                {**os.environ, "ATRIUM_ROLE": _ROLE},
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                ],
                setpgroup=0,  # Ctrl-C is for this process to handle
            )
        self.close = on_collect(self, partial(_end, self._link, self.pid, os.getpid()))
        self._received = bytearray()
        self._unanswered = 0
        self._answered = False
        _children.add(self)

    def call(self, request: Mapping[str, object], attached: Iterable[memoryview] = ()) -> dict[str, Any]:
        """Sends a request and the bytes that go with it. It returns the reply, or raises its error."""
        self.send(to_line(request), attached)
        return self.receive()

    def send(self, line: bytes, attached: Iterable[memoryview] = ()) -> None:
        self.settle()
        try:
            self._unanswered += 1
            for data in (memoryview(line), *attached):
                self._link.sendall(data, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise self._ended() from None
        except BaseException:
            self.close()  # half a request cannot be taken back
            raise

    def wake(self) -> None:
        """Says that a step is about to come."""
        with contextlib.suppress(ConnectionError):  # which the request will meet too
            self._link.send(b"\n", socket.MSG_NOSIGNAL)

    def poll(self) -> None:
        """Spins until the reply comes, for a while. A thread that sleeps instead loses 0.15 ms in waking."""
        link, deadline = select.poll(), time.monotonic() + _POLL_SECONDS
        link.register(self._link, select.POLLIN)
        while not link.poll(0) and time.monotonic() < deadline:
            os.sched_yield()

    def receive(self) -> dict[str, Any]:
        """Returns the reply to what was sent, or raises its error."""
        reply = self.settle()
        if reply.get("Class") == "DeviceError":
            raise errors.DeviceError(reply["Error"], reply.get("Retry", False))
        if "Error" in reply:
            raise getattr(errors, reply["Class"])(reply["Error"])
        return reply

    def settle(self) -> dict[str, Any]:
        """Waits until every request is answered, even one whose caller was interrupted."""
        if self._link.fileno() < 0:
            raise errors.ClosedError("the batch is closed, or belongs to the parent of this process")
        reply: dict[str, Any] = {}
        if self._unanswered:
            while not self._received.endswith(b"\n"):
                try:
                    self._received += (data := self._link.recv(1 << 16))
                except ConnectionError:
                    data = b""
                if not data:
                    raise self._ended()
            line, self._received, self._unanswered = bytes(self._received), bytearray(), 0
            self._answered, reply = True, json.loads(line.decode())
        return reply

    def _ended(self) -> errors.AtriumError:
        self.close()
        if self._answered:
            return errors.ServerError(f"the batch's process, {self.pid}, has ended")
        return errors.ProtocolError(f"{self._path} ended with no answer; is it of this package's release?")


def _plain(value: Any) -> object:
    """Returns NumPy's and PyTorch's numbers, and paths, as JSON takes them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise errors.ArgumentError(f"{value!r:.200} is no number, text or list")


def to_line(request: Mapping[str, object]) -> bytes:
    try:
        return json.dumps(request, allow_nan=False, default=_plain).encode() + b"\n"
    except ValueError:
        raise errors.ArgumentError("a number in the arguments is not finite") from None


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain)


_servers: dict[str, tuple[Child, str]] = {}  # by device, each with its socket
_starting = threading.Lock()


def private_server(device: str) -> str:
    """Returns the socket of this process's own server, or of its parent's, and starts one if need be."""
    device = device or "auto"
    with _starting:
        if device in _servers:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
                _dial(probe, _servers[device][1])
                return _servers[device][1]
        child = Child()
        path: str = child.call({"Serve": device})["Socket"]
        _servers[device] = child, path
        return path


def _after_fork() -> None:
    global _starting
    _starting = threading.Lock()
    for child in list(_children):
        child.close()  # or it would live for as long as this copy of the process


os.register_at_fork(after_in_child=_after_fork)
