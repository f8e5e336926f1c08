"""DLPack capsules, made and read."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._dtypes import Element, element_of_code

CPU, CUDA = 1, 2
_READ_ONLY = 1
_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export(
    array: NDArray[Any], element: Element, device: tuple[int, int], read_only: bool, versioned: bool
) -> Any:
    """Returns a capsule for a writable array of unsigned integers, relabelled with element and device.

    NumPy makes the capsule, because its deleter is C and so can run on any
    thread, during an exception and at exit, which a ctypes callback cannot.
    """
    if versioned and _NUMPY_HAS_VERSIONS:
        capsule = array.__dlpack__(max_version=(1, 0))
        managed = _Versioned.from_address(_contents(capsule, b"dltensor_versioned"))
        managed.flags |= _READ_ONLY if read_only else 0
        tensor = managed.tensor
    else:
        capsule = array.__dlpack__()
        tensor = _Tensor.from_address(_contents(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = device
    tensor.code = element.code
    if array.size == 0 and device[0] == CUDA:
        tensor.data = 0
    return capsule


class Borrowed(NamedTuple):
    """Another library's tensor. It is valid while the capsule is alive."""

    pointer: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in bytes
    element: Element
    capsule: object


def borrow(value: Any) -> Borrowed:
    capsule = value.__dlpack__()
    tensor = _Tensor.from_address(_contents(capsule, b"dltensor"))
    element = element_of_code(tensor.code, tensor.bits, tensor.lanes)
    shape = tuple(tensor.shape[i] for i in range(tensor.ndim))
    strides = tuple(tensor.strides[i] * element.size for i in range(tensor.ndim)) if tensor.strides else None
    return Borrowed(tensor.data + tensor.byte_offset, shape, strides, element, capsule)
