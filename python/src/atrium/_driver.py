"""The few calls of the CUDA driver that attaching needs. Nothing else loads it."""

from __future__ import annotations

import contextlib
import ctypes
import uuid
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from .errors import CudaError

LIBRARY = "libcuda.so.1"

_POSIX_FILE_DESCRIPTOR = 1
_LOCATION_DEVICE = 1
_ACCESS_READ, _ACCESS_READ_WRITE = 1, 3
_ATTRIBUTE_DEVICE_ORDINAL = 9


class _Access(ctypes.Structure):
    _fields_ = (("location", c_int), ("device", c_int), ("flags", c_int))


_SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDeviceGetName": [c_void_p, c_int, c_int],
    "cuDevicePrimaryCtxGetState": [c_int, POINTER(c_uint), POINTER(c_int)],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxGetCurrent": [POINTER(c_void_p)],
    "cuCtxGetDevice": [POINTER(c_int)],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuCtxSynchronize": [],
    "cuPointerGetAttribute": [c_void_p, c_int, c_uint64],
    "cuMemAddressReserve": [POINTER(c_uint64), c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemAddressFree": [c_uint64, c_size_t],
    "cuMemImportFromShareableHandle": [POINTER(c_uint64), c_void_p, c_int],
    "cuMemMap": [c_uint64, c_size_t, c_size_t, c_uint64, c_uint64],
    "cuMemSetAccess": [c_uint64, c_size_t, POINTER(_Access), c_size_t],
    "cuMemUnmap": [c_uint64, c_size_t],
    "cuMemRelease": [c_uint64],
    "cuMemcpyDtoD_v2": [c_uint64, c_uint64, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
}


class Driver:
    """The CUDA driver of this process. GPUs are named by their ordinals here."""

    def __init__(self) -> None:
        try:
            library = ctypes.CDLL(LIBRARY)
            self._functions = {name: library[name] for name in _SIGNATURES}
        except (OSError, AttributeError) as error:
            raise CudaError(f"cannot load the CUDA driver: {error}; numpy() needs none") from None
        for name, function in self._functions.items():
            function.argtypes = _SIGNATURES[name]
        self._primary: dict[int, c_void_p] = {}
        self._devices: list[int] = []
        self.uuids: list[str] = []
        if (status := self._functions["cuInit"](0)) == 100:  # CUDA_ERROR_NO_DEVICE
            return
        self._check("cuInit", status)
        count = c_int()
        self._call("cuDeviceGetCount", byref(count))
        for ordinal in range(count.value):
            device, raw = c_int(), ctypes.create_string_buffer(16)
            self._call("cuDeviceGet", byref(device), ordinal)
            self._call("cuDeviceGetUuid_v2", raw, device)
            self._devices.append(device.value)
            model = ctypes.create_string_buffer(256)
            self._call("cuDeviceGetName", model, len(model), device)
            prefix = "MIG" if b" MIG " in model.value else "GPU"
            self.uuids.append(f"{prefix}-{uuid.UUID(bytes=raw.raw)}")

    def _call(self, name: str, *arguments: object) -> None:
        self._check(name, self._functions[name](*arguments))

    def _check(self, name: str, status: int) -> None:
        if status != 0:
            text = c_char_p()
            self._functions["cuGetErrorName"](status, byref(text))
            raise CudaError(f"{name} failed: {(text.value or b'error').decode()} ({status})")

    def context(self, gpu: int) -> c_void_p:
        """Returns the thread's context if it is on gpu, and else the one that frameworks share."""
        current, device = c_void_p(), c_int()
        self._call("cuCtxGetCurrent", byref(current))
        if current:
            self._call("cuCtxGetDevice", byref(device))
            if device.value == self._devices[gpu]:
                return current
        return self._primary_context(gpu)

    def _primary_context(self, gpu: int) -> c_void_p:
        if gpu not in self._primary:
            context = c_void_p()
            self._call("cuDevicePrimaryCtxRetain", byref(context), self._devices[gpu])
            self._primary[gpu] = context
        return self._primary[gpu]

    @contextlib.contextmanager
    def using(self, context: c_void_p) -> Iterator[None]:
        """Makes a context current for the calls below."""
        self._call("cuCtxPushCurrent_v2", context)
        try:
            yield
        finally:
            self._functions["cuCtxPopCurrent_v2"](byref(c_void_p()))

    def synchronize(self, context: c_void_p) -> None:
        """Waits for all work of a context."""
        with self.using(context):
            self.wait()

    def wait(self) -> None:
        """Waits for all work of the current context."""
        self._call("cuCtxSynchronize")

    def synchronize_all(self) -> None:
        """Waits for the thread's context, and for each that frameworks have started. It starts none."""
        current, flags, active = c_void_p(), c_uint(), c_int()
        for gpu, device in enumerate(self._devices):
            self._call("cuDevicePrimaryCtxGetState", device, byref(flags), byref(active))
            if active:
                self.synchronize(self._primary_context(gpu))
        if self._devices:
            self._call("cuCtxGetCurrent", byref(current))
        if current:
            self.synchronize(current)

    def gpu_of(self, pointer: int) -> int:
        ordinal = c_int()
        self._call("cuPointerGetAttribute", byref(ordinal), _ATTRIBUTE_DEVICE_ORDINAL, pointer)
        return ordinal.value

    def reserve(self, address: int, size: int) -> bool:
        """Reserves exactly these addresses, or reports that they are taken."""
        granted = c_uint64()
        self._call("cuMemAddressReserve", byref(granted), size, 0, address, 0)
        if granted.value != address:  # the address is only a hint
            self._call("cuMemAddressFree", granted, size)
        return granted.value == address

    def map(self, address: int, size: int, file: int) -> None:
        handle = c_uint64()
        self._call("cuMemImportFromShareableHandle", byref(handle), file, _POSIX_FILE_DESCRIPTOR)
        try:
            self._call("cuMemMap", address, size, 0, handle, 0)
        finally:
            self._call("cuMemRelease", handle)  # the mapping keeps the memory

    def protect(self, address: int, size: int, gpu: int, writable: bool) -> None:
        access = _Access(_LOCATION_DEVICE, gpu, _ACCESS_READ_WRITE if writable else _ACCESS_READ)
        self._call("cuMemSetAccess", address, size, byref(access), 1)

    def unmap(self, address: int, size: int) -> None:
        self._call("cuMemUnmap", address, size)

    def copy(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoD_v2", target, source, size)

    def download(self, target: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoH_v2", target, source, size)
