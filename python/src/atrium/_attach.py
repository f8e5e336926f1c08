"""Maps the server's device memory into this process's own CUDA context, at the same addresses."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import dataclass
from functools import partial

from ._driver import Driver
from ._finalizers import DeferringLock, on_collect
from ._proto import control_pb2 as pb
from ._session import Session
from .errors import AddressTakenError, CudaError, WrongGPUError


@dataclass(eq=False)
class _Chunk:
    """The driver maps a whole piece of physical memory or none of it, so buffers share these."""

    server: int
    gpu: int
    address: int
    size: int
    users: int = 0
    writers: int = 0


class Attacher:
    """The mappings of this process, which all its clients share."""

    def __init__(self) -> None:
        self.driver = Driver()
        self._pid = os.getpid()
        self._lock = DeferringLock()
        self._reserved: set[tuple[int, int]] = set()
        self._chunks: list[_Chunk] = []
        self._places: dict[tuple[int, str, int], tuple[int, int]] = {}  # what locate has returned

    def locate(self, session: Session, hosts: int = 0) -> tuple[int, int]:
        """Picks a GPU of the server that this process sees, if possible one in the set hosts.

        It returns the server's number for it, and this process's.
        """
        key = session.welcome.server, session.device.uuid, hosts
        if key not in self._places:
            self._places[key] = self._locate(session, hosts)
        return self._places[key]

    def _locate(self, session: Session, hosts: int) -> tuple[int, int]:
        devices = session.welcome.devices
        seen = [uuid[4:] for uuid in self.driver.uuids]  # without "GPU-", which is "MIG-" for a slice
        for index in sorted(range(len(devices)), key=lambda i: (not hosts >> i & 1, i != session.index)):
            if devices[index].uuid[4:] in seen:
                return index, seen.index(devices[index].uuid[4:])
        theirs = ", ".join(f"{device.name} ({device.uuid})" for device in devices)
        raise WrongGPUError(
            f"the server is on {theirs}, but this process sees {', '.join(self.driver.uuids) or 'no GPU'}; "
            f"set CUDA_VISIBLE_DEVICES={session.device.uuid}, or use numpy()"
        )

    def attach(
        self, session: Session, extent: pb.Extent, place: tuple[int, int], writable: bool, owner: object
    ) -> Attachment:
        """Maps the memory under extent. owner holds it on the server, and is kept until it is unmapped."""
        index, gpu = place
        context = self.driver.context(gpu)
        chunks: list[_Chunk] = []
        with self._lock, self.driver.using(context):
            self._reserve(session.welcome.base, session.welcome.size)
            try:
                address = extent.address
                while address < extent.address + extent.size:
                    chunk = self._find(session, address, gpu) or self._map(session, address, index, gpu)
                    chunks.append(chunk)
                    chunk.users += 1
                    chunk.writers += writable
                    if chunk.users == 1 or (writable and chunk.writers == 1):
                        self.driver.protect(chunk.address, chunk.size, gpu, writable)
                    address = chunk.address + chunk.size
            except BaseException:
                self._unmap(chunks, writable, context, owner)
                raise
        detach = partial(self._detach, chunks, writable, context, owner)
        return Attachment(partial(self.driver.synchronize, context), detach)

    def _reserve(self, base: int, size: int) -> None:
        if (base, size) in self._reserved:
            return
        if not self.driver.reserve(base, size):
            raise AddressTakenError(
                f"the server's addresses {base:#x} to {base + size:#x} are taken in this process by "
                f"{_describe_mapping_at(base, size)}; numpy() works at any address"
            )
        self._reserved.add((base, size))

    def _find(self, session: Session, address: int, gpu: int) -> _Chunk | None:
        for chunk in self._chunks:
            if chunk.address <= address < chunk.address + chunk.size:
                if chunk.server != session.welcome.server:
                    raise _taken_by_another_server(address)
                if chunk.gpu != gpu:
                    raise WrongGPUError(f"address {address:#x} is attached on GPU {chunk.gpu} already")
                return chunk
        return None

    def _map(self, session: Session, address: int, index: int, gpu: int) -> _Chunk:
        reply, (file,) = session.connection.call_with_files(pb.Export(address=address, device=index))
        start, size = reply.extent.address, reply.extent.size
        try:
            if any(c.address < start + size and start < c.address + c.size for c in self._chunks):
                raise _taken_by_another_server(address)
            self.driver.map(start, size, file)
        finally:
            os.close(file)
        self._chunks.append(_Chunk(session.welcome.server, gpu, start, size))
        return self._chunks[-1]

    def _detach(self, chunks: list[_Chunk], writable: bool, context: c_void_p, owner: object) -> None:
        if os.getpid() == self._pid:  # CUDA does not survive fork
            self._lock.run_or_defer(partial(self._unmap, chunks, writable, context, owner))

    def _unmap(self, chunks: list[_Chunk], writable: bool, context: c_void_p, _owner: object) -> None:
        # A context that has faulted refuses every call, and runs nothing any more.
        with contextlib.suppress(CudaError):
            self.driver.synchronize(context)  # kernels outlive the tensors that they were given
        for chunk in chunks:
            chunk.users -= 1
            chunk.writers -= writable
            with contextlib.suppress(CudaError):
                if chunk.users == 0:
                    self._chunks.remove(chunk)
                    self.driver.unmap(chunk.address, chunk.size)
                elif writable and chunk.writers == 0:
                    self.driver.protect(chunk.address, chunk.size, chunk.gpu, False)


class Attachment:
    """Memory that stays mapped until this is collected or `detach` is called."""

    def __init__(self, synchronize: Callable[[], None], detach: Callable[[], None]) -> None:
        self.synchronize = synchronize  # waits for all work of the context that it is mapped in
        self.detach = on_collect(self, detach)


def _taken_by_another_server(address: int) -> AddressTakenError:
    return AddressTakenError(
        f"address {address:#x} is taken in this process by a tensor of another server; drop that first"
    )


def _describe_mapping_at(base: int, size: int) -> str:
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        for line in maps:
            span, *fields = line.split(maxsplit=5)
            low, high = (int(part, 16) for part in span.split("-"))
            if low < base + size and base < high:
                return f"{fields[4].strip() if fields[4:] else 'an anonymous mapping'} at {low:#x}"
    return "another reservation"


_attacher: Attacher | None = None
_starting = threading.Lock()


def attacher() -> Attacher:
    """Returns the attacher, and loads the driver the first time."""
    global _attacher
    with _starting:
        if _attacher is None:
            _attacher = Attacher()
    if _attacher._pid != os.getpid():
        raise CudaError('CUDA was in use before this process forked; start workers with "spawn"')
    return _attacher
