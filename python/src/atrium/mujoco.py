"""Batches of a MuJoCo model, in MuJoCo's own names and conventions."""

from __future__ import annotations

import dataclasses
import difflib
import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from . import batch as generic
from ._batch_model import Mount, Numbers
from ._client import Client
from ._mujoco_model import body_of, camera_mount, convert, scalar_last, subtree
from .errors import ArgumentError, NotFoundError, ShapeError, UnsupportedError

__all__ = ["Batch", "batch"]

_LENS_KEYS = {"hfov_deg", "focal_px", "camera_info"}


def batch(client: Client, model: Any, worlds: int = 1, *, groups: Collection[int] = (0, 1, 2)) -> Batch:
    """Returns worlds of a `mujoco.MjModel`, in which sensors see the geoms of some groups."""
    return Batch(client, model, worlds, groups=groups)


class Batch(generic.Batch):
    """Worlds of a MuJoCo model. Quaternions are w, x, y, z.

    A camera's output "instance" is a geom's id plus one, and "label" its body's id plus one.
    """

    _VARIED: ClassVar[Mapping[str, str]] = {
        "geom_rgba": "Colors",
        "geom_size": "Sizes",
        "light_pos": "LightPositions",
        "light_dir": "LightDirections",
        "light_diffuse": "LightColors",
    }

    def __init__(self, client: Client, model: Any, worlds: int, *, groups: Collection[int]) -> None:
        if not hasattr(model, "geom_bodyid") or not hasattr(model, "vis") or not hasattr(model, "names"):
            raise ArgumentError(f"model must be a mujoco.MjModel, not {type(model).__name__}")
        if not isinstance(groups, Collection) or not set(groups) <= set(range(6)):
            raise ArgumentError(f"groups must list numbers from 0 to 5, not {groups!r}")
        self._model = model
        super().__init__(client, convert(model, groups), worlds)

    def add_sensor(
        self,
        name: str,
        settings: Mapping[str, object],
        mount: Mount | None = None,
        *,
        camera: str | int | None = None,
        site: str | int | None = None,
        body: str | int | None = None,
        pos: Numbers | None = None,
        quat: Numbers | None = None,
        ignore: Sequence[str | int] | None = None,
        seed: int = 0,
    ) -> None:
        """Adds a "camera", a "lidar" or a "height_scan" at one of the model's cameras, sites or bodies.

        A camera of the model gives its mode and its lens. At a site or a body, a sensor looks
        along +X with +Z up. pos and quat replace its pose on its body. ignore lists the bodies that
        it does not see: by default none for a camera, its own for a lidar, and its robot's for a scan.
        """
        if sum(place is not None for place in (mount, camera, site, body)) != 1:
            raise ArgumentError(f"sensor {name!r} needs one of camera, site, body and mount")
        if not isinstance(mount, Mount | None):
            raise ArgumentError(
                f"mount must be an atrium.batch.Mount; name a camera with camera={mount!r:.200}"
            )
        m, kind = self._model, settings.get("type") if isinstance(settings, Mapping) else None
        if camera is not None:
            mount = camera_mount(m, i := self._find("camera", camera))
            settings = _lens(m, i, settings) | dict(settings) if kind == "camera" else settings
        elif site is not None:
            i = self._find("site", site)
            mount = Mount(
                body_of(m.site_bodyid[i]), position=m.site_pos[i], rotation=scalar_last(m.site_quat[i])
            )
        elif mount is None:
            mount = Mount(body_of(self._find("body", body)))
        if pos is not None and (np.shape(pos) != (3,) or not np.isfinite(pos).all()):
            raise ShapeError(f"pos must be 3 finite numbers, not {pos!r:.200}")
        if quat is not None and (np.shape(quat) != (4,) or not np.isfinite(quat).all() or not np.any(quat)):
            raise ShapeError(f"quat must be w, x, y, z, finite and not all zero, not {quat!r:.200}")
        if isinstance(ignore, str | Integral):
            raise ArgumentError(f"ignore must be a list of bodies, such as [{ignore!r}]")
        if ignore is not None:
            unseen = [body_of(self._find("body", other)) for other in ignore]
        elif mount.ignore or kind == "camera" or mount.body <= 0:
            unseen = list(mount.ignore)
        else:
            unseen = subtree(m, m.body_rootid[mount.body]) if kind == "height_scan" else [mount.body]
        mount = dataclasses.replace(
            mount,
            position=mount.position if pos is None else pos,
            rotation=mount.rotation if quat is None else scalar_last(quat),
            ignore=unseen,
        )
        super().add_sensor(name, settings, mount, seed=seed)

    def vary(self, **arrays: object) -> None:
        """Gives each world values of its own for later steps, or with None the model's again.

        They are geom_rgba, geom_size, light_pos, light_dir and light_diffuse, each
        as in the model but with an axis of worlds in front. They are copied.
        """
        super().vary(**arrays)

    def step(self, xpos: object, xquat: object) -> generic.Frames:
        """Poses the bodies and returns a frame of every sensor. See `atrium.batch.Batch.step`.

        The arguments are those of `MjData` with an axis of worlds in front, which one world may leave out.
        """
        return self._step(("xpos", xpos), ("xquat", xquat))

    def _find(self, kind: str, wanted: object) -> int:
        count = getattr(self._model, "ncam" if kind == "camera" else f"n{kind}")
        names = [getattr(self._model, kind)(i).name for i in range(count)]
        if isinstance(wanted, Integral) and 0 <= int(wanted) < count:
            return int(wanted)
        if wanted and wanted in names:
            return names.index(wanted)
        near = difflib.get_close_matches(str(wanted), names) or [name for name in names if name][:8]
        known = f", such as {', '.join(map(repr, near))}" if near else ""
        raise NotFoundError(f"the model has no {kind} {wanted!r}; it has {count}{known}", near)


def _lens(m: Any, i: int, settings: Mapping[str, Any]) -> dict[str, object]:
    """Returns the settings of a camera of the model, at the size that the caller asks for."""
    size = m.cam_resolution[i] if m.cam_resolution[i].max() > 1 else (640, 480)
    width, height = settings.get("width", size[0]), settings.get("height", size[1])
    lens: dict[str, object] = {"width": width, "height": height}
    if _LENS_KEYS & settings.keys() or not (isinstance(width, Real) and isinstance(height, Real)):
        return lens
    projection = m.cam_projection[i] if hasattr(m, "cam_projection") else m.cam_orthographic[i]
    if projection or (hasattr(m, "cam_distortion") and m.cam_distortion[i].any()):
        raise UnsupportedError(
            f"camera {m.camera(i).name or i!r} is no pinhole; give its lens in the settings, "
            "with focal_px or hfov_deg, distortion_model and distortion"
        )
    if not m.cam_sensorsize[i].all():
        return lens | {"focal_px": [float(height) / 2 / math.tan(math.radians(m.cam_fovy[i]) / 2)] * 2}
    pixels = np.array([width, height], float)
    focal, offset = m.cam_intrinsic[i].reshape(2, 2) * pixels / m.cam_sensorsize[i]
    return lens | {"focal_px": focal, "center_px": (pixels - 1) / 2 - offset}
