"""Every test talks to a real server, started here.

ATRIUM_TEST_GPU=1 adds cuda:0 to the devices. The atrium command comes from PATH.
"""

import contextlib
import signal
from collections.abc import Iterator

import pytest

import atrium
from support import GPU, Server


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    # Some tests send SIGINT. A shell's background job ignores it, and a library may have taken it over.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setenv("ATRIUM_SOCKET", str(tmp_path / "none.sock"))
    monkeypatch.delenv("ATRIUM_DEVICE", raising=False)
    monkeypatch.delenv("ATRIUM_TOKEN", raising=False)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Returns the server for a device, which the tests share."""
    started = {}

    def get(device: str) -> Server:
        if device not in started:
            started[device] = Server(tmp_path_factory.mktemp("server"), device)
        return started[device]

    yield get
    for server in started.values():
        server.stop()


@pytest.fixture(params=["cpu", "emulated"] + ["cuda:0"] * GPU)
def server(request, servers) -> Server:
    return servers(request.param)


@pytest.fixture
def start(tmp_path_factory):
    """Starts a server for one test."""
    started = []

    def get(device: str, *flags: str) -> Server:
        started.append(Server(tmp_path_factory.mktemp("server"), device, *flags))
        return started[-1]

    yield get
    for server in started:
        server.stop()


@pytest.fixture
def client(server) -> Iterator[atrium.Client]:
    with atrium.open(server.socket) as client:
        yield client
    with atrium.open(server.socket) as cleaner:
        for name in cleaner.names():
            with contextlib.suppress(atrium.NotFoundError):  # a cached name ends by itself
                cleaner.remove(name)
