"""Poses, and the packed arrays of the network API."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._proto import sim_pb2 as pb
from .errors import ArgumentError, DTypeError, ShapeError


@dataclass(frozen=True)
class Pose:
    """Scales, then rotates, then translates. Wherever a Pose is taken, so is a 3x4 or 4x4 matrix."""

    position: ArrayLike = (0.0, 0.0, 0.0)
    #: Degrees about the fixed x, then y, then z axis; in Unity's and Unreal's axes, as their editors show.
    euler_deg: ArrayLike | None = None
    #: x, y, z, w, in place of euler_deg.
    quaternion: ArrayLike | None = None
    scale: ArrayLike = 1.0


def _numbers(what: str, value: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ShapeError(f"{what}: {error}") from None
    if array.dtype.kind not in "iuf":
        raise DTypeError(f"{what} must be real numbers, not {array.dtype}")
    return array


def vector(what: str, value: ArrayLike, length: int = 3) -> list[float]:
    array = _numbers(what, value)
    if array.shape != (length,):
        raise ShapeError(f"{what} must be {length} numbers, not of the shape {array.shape}")
    return [float(n) for n in array]


def rows(what: str, value: ArrayLike, columns: int) -> NDArray[Any]:
    array = _numbers(what, value)
    if array.shape == (0,):
        return array.reshape(0, columns)
    if array.shape[-1:] != (columns,):
        raise ShapeError(f"{what} must have {columns} numbers in each row, not the shape {array.shape}")
    return array


def floats(what: str, value: ArrayLike | None, columns: int) -> bytes:
    return b"" if value is None else rows(what, value, columns).astype("<f4", copy=False).tobytes()


def indices(what: str, value: ArrayLike) -> bytes:
    array = rows(what, value, 3)
    if array.size and array.dtype.kind == "f":
        raise DTypeError(f"{what} must be integers, not {array.dtype}")
    if array.size and not 0 <= int(array.min()) <= int(array.max()) < 1 << 32:
        raise ArgumentError(f"{what} run from {array.min()} to {array.max()}; vertices count from 0")
    return array.astype("<u4", copy=False).tobytes()


def _vec3(what: str, value: ArrayLike) -> pb.Vec3:
    x, y, z = vector(what, value)
    return pb.Vec3(x=x, y=y, z=z)


def transform(pose: Pose | ArrayLike | None) -> pb.Transform:
    if pose is None:
        return pb.Transform()
    if not isinstance(pose, Pose):
        matrix = _numbers("a pose", pose)
        if matrix.shape not in ((3, 4), (4, 4)):
            raise ShapeError(f"a pose is an atrium.Pose or a 3x4 or 4x4 matrix, not of shape {matrix.shape}")
        if len(matrix) == 4 and not np.allclose(matrix[3], (0, 0, 0, 1)):
            raise ArgumentError(f"a pose's last row must be 0 0 0 1, not {matrix[3]}; is it transposed?")
        return pb.Transform(matrix=matrix[:3].astype(float).ravel().tolist())
    message = pb.Transform(position=_vec3("position", pose.position))
    scale = _numbers("scale", pose.scale)
    if (scale != 1).any():
        message.scale.CopyFrom(_vec3("scale", np.repeat(scale, 3) if scale.ndim == 0 else scale))
    if pose.quaternion is not None and pose.euler_deg is not None:
        raise ArgumentError("a pose takes euler_deg or quaternion, not both")
    if pose.quaternion is not None:
        x, y, z, w = vector("quaternion", pose.quaternion, 4)
        message.rotation.CopyFrom(pb.Quaternion(x=x, y=y, z=z, w=w))
    if pose.euler_deg is not None:
        message.euler_deg.CopyFrom(_vec3("euler_deg", pose.euler_deg))
    return message


def motion(velocity: ArrayLike | None, spin: ArrayLike | None) -> pb.Velocity:
    return pb.Velocity(
        linear=None if velocity is None else _vec3("velocity", velocity),
        angular=None if spin is None else _vec3("spin", spin),
    )
