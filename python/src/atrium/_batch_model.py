"""What every world of a batch contains. The fields are those of Go's package batch."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arguments import choose
from .errors import ArgumentError, DTypeError, ShapeError

FIXED = -1
"""Stands for the world itself where a body is asked for."""

Kind = Literal["none", "plane", "sphere", "ellipsoid", "capsule", "cylinder", "box", "mesh"]
_KINDS = {name: i for i, name in enumerate(get_args(Kind))}
_LENGTHS = {"rotation": 4, "repeat": 2, "position": 3, "direction": 3, "attenuation": 3, "ambient": 3}

Numbers = Sequence[float] | NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Placed:
    """A position, and the quaternion x, y, z, w."""

    position: Numbers = (0, 0, 0)
    rotation: Numbers = (0, 0, 0, 1)


@dataclass(frozen=True)
class Material:
    """How a shape looks. texture is one more than an index into the model's textures, or 0."""

    color: Numbers = (0.5, 0.5, 0.5, 1)
    texture: int = 0
    cube: bool = False
    repeat: Numbers = (1, 1)
    uniform: bool = False
    specular: float = 0.5
    shininess: float = 0.5
    emission: float = 0
    infrared: float = 0.5


@dataclass(frozen=True)
class Shape(Placed):
    """A part of a body. Sizes are radii and half sizes, as MuJoCo's are. An alpha of 0 hides it."""

    kind: Kind
    body: int = FIXED
    size: Numbers = ()
    mesh: int = 0
    color: Numbers = (0.5, 0.5, 0.5, 1)
    material: Material | None = None
    label: int = 0
    no_shadow: bool = False


@dataclass(frozen=True)
class Point:
    """A point on a body, with its weight in a mean."""

    body: int
    position: Numbers = (0, 0, 0)
    weight: float = 1


@dataclass(frozen=True)
class Mount(Placed):
    """Where a sensor is. It looks along its +X with +Z up or, if backward, along its -Z with +Y up.

    follow replaces the body by a mean of points, target turns it to one, and ignore lists unseen bodies.
    """

    body: int = FIXED
    backward: bool = False
    level: bool = False
    follow: Sequence[Point] = ()
    target: Sequence[Point] = ()
    ignore: Sequence[int] = ()


@dataclass(frozen=True)
class Light(Mount):
    """A light that shines all around, within cutoff degrees of its direction, or from infinitely far."""

    direction: Numbers = (0, 0, -1)
    color: Numbers = (0.7, 0.7, 0.7)
    specular: Numbers = (0, 0, 0)
    directional: bool = False
    shadows: bool = True
    cutoff: float = 0
    exponent: float = 0
    attenuation: Numbers = (1, 0, 0)


@dataclass(frozen=True)
class Mesh:
    """Triangles, counter-clockwise from outside, with a normal and a UV for each position or none."""

    positions: ArrayLike
    triangles: ArrayLike
    normals: ArrayLike = ()
    uvs: ArrayLike = ()


@dataclass(frozen=True)
class Model:
    """bodies is their number, or a typical pose of each, which lets rays be traced faster.

    A texture is height by width by 3 or 4 bytes. sky is one more than the index of a cube's, or 0.
    With scalar_first, the quaternions that differ by world are w, x, y, z.
    """

    bodies: int | Sequence[Placed]
    shapes: Sequence[Shape]
    meshes: Sequence[Mesh] = ()
    textures: Sequence[ArrayLike] = ()
    lights: Sequence[Light] = ()
    ambient: Numbers = (0.1, 0.1, 0.1)
    headlight: Light = field(default_factory=lambda: Light(color=(0.4, 0.4, 0.4)))
    sky: int = 0
    scalar_first: bool = False


def check_type(what: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise ArgumentError(f"{what} must be an atrium.batch.{kind.__name__}, not {type(value).__name__}")


def describe(value: Any, what: str) -> Any:
    """Returns a part of a model as Go decodes it from JSON, which does not check the length of a vector."""
    if isinstance(value, list | tuple) and any(map(dataclasses.is_dataclass, value)):
        return [describe(item, f"{what}[{i}]") for i, item in enumerate(value)]
    if not dataclasses.is_dataclass(value):
        return value
    described = {}
    for name, item in vars(value).items():
        wanted = 3 + isinstance(value, Shape | Material) if name == "color" else _LENGTHS.get(name)
        if name == "specular" and isinstance(value, Light):
            wanted = 3
        if name == "size":
            wanted = min(np.size(item), 3)
        if wanted is not None and (np.shape(item) != (wanted,) or not np.isfinite(item).all()):
            raise ShapeError(f"{what}.{name} must be {wanted} finite numbers, not {item!r:.200}")
        item = choose(f"{what}.kind", item, _KINDS) if name == "kind" else describe(item, f"{what}.{name}")
        described[name.replace("_", "")] = item
    return described


def _rows(what: str, value: ArrayLike, width: int, dtype: type) -> NDArray[Any]:
    array = np.asarray(value)
    if array.size and (array.ndim != 2 or array.shape[1] != width):
        raise ShapeError(f"{what} has the shape {array.shape}, and must have (n, {width})")
    if array.size and array.dtype.kind not in ("iu" if dtype is np.uint32 else "iuf"):
        raise DTypeError(f"{what} is {array.dtype}, and must be {np.dtype(dtype)} or the like")
    if dtype is np.uint32 and array.size and not 0 <= array.min() <= array.max() < 2**32:
        raise ArgumentError(f"{what} has an index that is out of range")
    return np.ascontiguousarray(array.reshape(-1, width), dtype)


def encode(model: Model) -> tuple[dict[str, Any], list[memoryview]]:
    """Returns the fields of a request that opens a batch, and the bytes that follow it."""
    if not isinstance(model.bodies, Sequence) and not (
        isinstance(model.bodies, int | np.integer) and model.bodies >= 0
    ):
        raise ArgumentError(
            f"model.bodies must be a whole number or a list of poses, not {model.bodies!r:.200}"
        )
    bodies = model.bodies if isinstance(model.bodies, Sequence) else [Placed()] * model.bodies
    model = dataclasses.replace(model, bodies=bodies)
    for name, kind in (("bodies", Placed), ("shapes", Shape), ("meshes", Mesh), ("lights", Light)):
        for i, item in enumerate(getattr(model, name)):
            check_type(f"model.{name}[{i}]", item, kind)
    meshes, textures, arrays = [], [], list[NDArray[Any]]()
    for i, mesh in enumerate(model.meshes):
        parts = {
            "positions": _rows(f"meshes[{i}].positions", mesh.positions, 3, np.float32),
            "normals": _rows(f"meshes[{i}].normals", mesh.normals, 3, np.float32),
            "uvs": _rows(f"meshes[{i}].uvs", mesh.uvs, 2, np.float32),
            "triangles": _rows(f"meshes[{i}].triangles", mesh.triangles, 3, np.uint32),
        }
        meshes.append({name: len(part) for name, part in parts.items()})
        arrays += parts.values()
    for i, texture in enumerate(map(np.asarray, model.textures)):
        if texture.dtype != np.uint8 or texture.ndim != 3 or texture.shape[2] not in (3, 4):
            raise ShapeError(
                f"textures[{i}] is {texture.dtype}{list(texture.shape)}, and must be uint8[h, w, 3 or 4]"
            )
        textures.append({"height": texture.shape[0], "width": texture.shape[1]})
        arrays.append(np.ascontiguousarray(texture[..., [0, 1, 2, 2]]))  # the fourth byte is not read
    rest = describe(dataclasses.replace(model, meshes=(), textures=()), "model")
    attached = [array.reshape(-1).view(np.uint8).data for array in arrays]
    return {"Model": rest, "Meshes": meshes, "Textures": textures}, attached
