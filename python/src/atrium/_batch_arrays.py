"""The shared arrays of a batch: those that go in, and the frames that come out."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import secrets
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from ._array import Array
from ._attach import Attachment, attacher
from ._child import Child
from ._client import Client
from ._dtypes import ELEMENTS
from ._proto import control_pb2 as pb
from ._publish import _Source, _source
from .errors import ArgumentError, DTypeError, ShapeError, WrongGPUError

_T = TypeVar("_T")


class Shared:
    """A device-only array that the batch's process holds too, and knows by `key`."""

    def __init__(self, client: Client, child: Child, shape: Sequence[int], dtype: str) -> None:
        self.array = client.zeros(shape, dtype, device_only=True)
        self.key = ""
        self.attachment: Attachment | None = None  # kept, since mapping it again takes long
        if self.array.nbytes:
            self.key = f"batch-array-{secrets.token_hex(8)}"
            storage = self.array._storage
            storage.session.call(pb.Publish(name=self.key, id=storage.resource.id, cached=True))
            try:
                child.call({"Hold": self.key})
            finally:
                client.remove(self.key)


def source_of(client: Client, name: str, value: Any, shape: tuple[int, ...]) -> _Source:
    """Checks an argument, and returns it as contiguous float32 on the side where it lies."""
    try:
        source = _plain_tensor(value) or _plain_tensor(value := _as_float32(value)) or _source(value)
    except DTypeError:
        found = getattr(value, "dtype", type(value).__name__)
        raise DTypeError(f"{name} must be floats of the shape {shape}, not {found}") from None
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        kind = type(error) if isinstance(error, ArgumentError) else ArgumentError
        raise kind(f"{name} must be floats of the shape {shape} on the CPU or a GPU: {error}") from None
    if source.element.name != "float32":
        raise DTypeError(f"{name} is {source.element.name}, and must be float32")
    if source.shape != shape and not (shape[0] == 1 and source.shape == shape[1:]):
        raise ShapeError(f"{name} has the shape {source.shape}, and must have {shape}")
    session = client._session
    if source.gpu is None or (session.on_gpu and (session.index, source.gpu) == attacher().locate(session)):
        return source
    raise WrongGPUError(
        f"{name} is on this process's GPU {source.gpu} and the batch on {client.device}; "
        "move it there, or to the CPU"
    )


def _plain_tensor(value: Any) -> _Source | None:
    """Describes an ordinary PyTorch tensor without DLPack, which would take a third of a step's time here."""
    if not hasattr(value, "is_pinned") or str(value.dtype) != "torch.float32":
        return None
    if not (value.is_cuda or (value.is_cpu and not value.is_pinned())):
        return None
    if value.is_neg() or not value.is_contiguous():
        value = value.detach().resolve_neg().contiguous()
    gpu = value.get_device() if value.is_cuda else None
    return _Source(value.data_ptr(), tuple(value.shape), ELEMENTS["float32"], gpu, value)


def _as_float32(value: Any) -> Any:
    """Converts floats of any size in their own library, so that a GPU's stay there. The rest is left."""
    if hasattr(value, "is_floating_point"):  # PyTorch
        return value.detach().float() if value.is_floating_point() else value
    if isinstance(value, Array):
        value = value.numpy()
    if isinstance(value, list | tuple):
        return np.asarray(value, np.float32)
    # NumPy, CuPy and JAX. A type's name says "float" in either byte order.
    if hasattr(value, "astype") and "float" in str(getattr(value.dtype, "name", value.dtype)):
        if str(value.dtype) != "float32":
            with np.errstate(over="ignore"):  # such a world is reported as spoiled
                value = value.astype("float32")
        if hasattr(value, "flags") and not value.flags.c_contiguous:
            value = value.copy(order="C")
    return value


class Input(Shared):
    """An array that the caller's values are copied into."""

    def __init__(self, client: Client, child: Child, shape: Sequence[int]) -> None:
        super().__init__(client, child, shape, "float32")
        self._client = client
        self._stage: tuple[Array, Any] | None = None  # a host copy to upload from, and its view

    def upload(self, source: _Source) -> None:
        session = self._client._session
        if self._stage is None:
            stage = self.array if session.on_cpu else self._client.zeros(self.array.shape)
            self._stage = stage, stage.numpy()
        stage, view = self._stage
        ctypes.memmove(view.ctypes.data, source.pointer, source.size)
        if not session.on_cpu:
            session.transfer(session.index, self.array.address, stage.address, source.size, download=False)


@contextlib.contextmanager
def filling(pairs: Sequence[tuple[Input, _Source]]) -> Iterator[None]:
    """Copies values into inputs, after the work that writes them. The copies are done when the block ends."""
    on_gpu = []
    for target, source in pairs:
        if source.size and source.gpu is None:
            target.upload(source)
        elif source.size:
            target.attachment = target.attachment or target.array._storage.attach("the batch's input")
            on_gpu.append((target.array.address, source))
    if not on_gpu:
        yield
        return
    driver = attacher().driver
    with driver.using(driver.context(on_gpu[0][1].gpu or 0)):
        driver.wait()  # for whichever stream wrote the tensors
        try:
            for address, source in on_gpu:
                driver.copy(address, source.pointer, source.size)
            yield
        finally:
            driver.wait()


class Named(dict[str, _T]):
    """A dict whose KeyError lists the names that it has."""

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"{name!r} is not one of {list(self)}")


class _Lease:
    """Lives while any array, view or tensor of one frame does."""


class Slot(Shared):
    """The memory of one frame, which is used again once nothing refers to that frame."""

    def __init__(self, client: Client, child: Child, size: int) -> None:
        super().__init__(client, child, [size], "uint8")
        self._lease: weakref.ref[_Lease] | None = None

    @property
    def free(self) -> bool:
        return self._lease is None or self._lease() is None

    def lend(self, outputs: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
        lease = _Lease()
        self._lease = weakref.ref(lease)
        return Named({output["Name"]: _Output(self, lease, output) for output in outputs})


class _Output(Array):
    def __init__(self, slot: Slot, lease: _Lease, output: Mapping[str, Any]) -> None:
        element, shape = ELEMENTS[output["DType"]], tuple(output["Shape"])
        super().__init__(slot.array._storage, element, shape, output["Offset"], output["Name"])
        self._slot, self._lease = slot, lease
        # This runs while the GPU draws. If earlier frames were taken there, most of `torch` is done now.
        self._capsule = self.__dlpack__() if slot.attachment else None

    def torch(self) -> Any:
        capsule, self._capsule = self._capsule, None
        return importlib.import_module("torch").from_dlpack(capsule or self)

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError("an atrium.Array cannot be indexed; index its .torch() or .numpy()")

    def _owner(self, memory: object) -> object:
        if isinstance(memory, Attachment):
            self._slot.attachment = memory
        return memory, self._lease
