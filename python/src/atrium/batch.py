"""Many worlds of the same bodies, with sensors whose frames are one tensor for all of them.

`atrium.mujoco.batch` makes a batch of a MuJoCo model. For any other simulator, describe a `Model`.
"""

from __future__ import annotations

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from ._array import Array
from ._batch_arrays import Input, Named, Shared, Slot, filling, source_of
from ._batch_model import (
    FIXED,
    Light,
    Material,
    Mesh,
    Model,
    Mount,
    Placed,
    Point,
    Shape,
    check_type,
    describe,
    encode,
)
from ._child import Child, to_json, to_line
from ._client import Client, _program
from .errors import ArgumentError, ClosedError, DeviceError, LimitError, NotFoundError

__all__ = [
    "FIXED",
    "Batch",
    "Frames",
    "Light",
    "Material",
    "Mesh",
    "Model",
    "Mount",
    "Placed",
    "Point",
    "Shape",
]

_SPARE_FRAMES = 2  # that a sensor keeps for later steps


class Frames(Named[dict[str, Array]]):
    """The outputs of one step, by sensor and by name. The first axis of each is the world.

    An array does not change while it, or any view or tensor of it, is held.
    """

    spoiled: list[int]
    """The worlds whose poses were not finite. Their floats are NaN, and all else is 0."""


@dataclass
class _Sensor:
    outputs: list[dict[str, Any]]
    size: int
    slots: list[Slot]
    inputs: dict[str, Input] = field(default_factory=dict)


class Batch(contextlib.AbstractContextManager["Batch"]):
    """Worlds of one model on the client's device. Threads take turns, and a forked child makes its own.

    Batches of the same meshes and textures share one copy of them, whichever processes made them.
    """

    def __init__(self, client: Client, model: Model, worlds: int) -> None:
        if (
            isinstance(worlds, bool)
            or not isinstance(worlds, int | np.integer)
            or not 0 < int(worlds) < 2**31
        ):
            raise ArgumentError(f"worlds must be a whole number from 1 to 2**31 - 1, not {worlds!r}")
        if not isinstance(client, Client):
            raise ArgumentError(f"client must be what atrium.open returns, not {type(client).__name__}")
        check_type("model", model, Model)
        request, attached = encode(model)
        bodies, shapes, lights = len(request["Model"]["bodies"]), len(model.shapes), len(model.lights)
        self._client, self._worlds, self._pid = client, int(worlds), os.getpid()
        self._shapes = {  # of each array, after the axis of worlds
            "Positions": (bodies, 3),
            "Rotations": (bodies, 4),
            "Colors": (shapes, 4),
            "Sizes": (shapes, 3),
            **dict.fromkeys(["LightPositions", "LightDirections", "LightColors"], (lights, 3)),
        }
        self._inputs: dict[str, Input] = {}
        self._sensors: dict[str, _Sensor] = {}
        self._released: list[str] = []  # arrays that the child may let go of
        self._lock = threading.Lock()
        request |= {"Socket": client.socket, "Device": client.device, "Name": f"{_program()} (batch)"}
        self._child = Child()
        try:
            self._child.call({"Open": request | {"Worlds": self._worlds}}, attached)
            for key in ("Positions", "Rotations"):
                self._inputs[key] = Input(client, self._child, (self._worlds, *self._shapes[key]))
        except BaseException:
            self.close()
            raise
        client._closeables.add(self)

    @property
    def worlds(self) -> int:
        """The number of worlds."""
        return self._worlds

    def close(self) -> None:
        """Ends the batch. Frames that are held stay valid."""
        if self._pid == os.getpid():
            with self._lock:
                self._child.close()
                self._inputs, self._sensors = {}, {}

    def __exit__(self, *_: object) -> None:
        self.close()

    def add_sensor(
        self, name: str, settings: Mapping[str, object], mount: Mount | None = None, *, seed: int = 0
    ) -> None:
        """Adds a "camera", a "lidar" or a "height_scan" to every world. settings are as in a rig."""
        if not isinstance(name, str) or not name:
            raise ArgumentError(f"a sensor's name must be text that is not empty, not {name!r}")
        if not isinstance(settings, Mapping):
            raise ArgumentError(f"settings must be a mapping with a type, not {settings!r:.200}")
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
            raise ArgumentError(f"seed must be an integer from 0 to 2**64 - 1, not {seed!r}")
        check_type("mount", Mount() if mount is None else mount, Mount)
        request = {"Name": name, "Settings": to_json(dict(settings)), "Folder": os.getcwd(), "Seed": seed}
        with self._turn():
            if name in self._sensors:
                raise ArgumentError(f"the batch has a sensor {name!r} already")
            try:
                reply = self._child.call({"Sensor": request | {"Mount": describe(mount or Mount(), "mount")}})
                first = Slot(self._client, self._child, reply["Bytes"])
            except BaseException as error:
                with contextlib.suppress(ClosedError):
                    self._child.call({"Remove": name})
                if isinstance(error, LimitError):
                    raise type(error)(f"sensor {name!r} in {self._worlds} worlds: {error}") from None
                raise
            self._sensors[name] = _Sensor(reply["Outputs"], reply["Bytes"], [first])
        for warning in reply.get("Warnings", ()):
            warnings.warn(f"sensor {name!r}: {warning}", stacklevel=2)

    def vary(self, **arrays: object) -> None:
        """Gives each world values of its own for later steps, or with None the model's again.

        colors is worlds by shapes by 4, and sizes worlds by shapes by 3. light_positions,
        light_directions and light_colors are worlds by lights by 3. They are copied.
        """
        if unknown := arrays.keys() - self._VARIED.keys():
            raise ArgumentError(f"{min(unknown)} cannot differ by world; {', '.join(self._VARIED)} can")
        values = {self._VARIED[name]: (name, value) for name, value in arrays.items()}
        with self._turn(), self._storing(self._inputs, self._shapes, values):
            pass

    _VARIED: ClassVar[Mapping[str, str]] = {
        "colors": "Colors",
        "sizes": "Sizes",
        "light_positions": "LightPositions",
        "light_directions": "LightDirections",
        "light_colors": "LightColors",
    }

    def place(self, sensor: str, position: object = None, rotation: object = None) -> None:
        """Gives a sensor a pose of its own on its body in each world: worlds by 3, and worlds by 4.

        None stands for the pose that it was added with.
        """
        with self._turn():
            if sensor not in self._sensors:
                raise NotFoundError(f"the batch has no sensor {sensor!r}", self._sensors)
            values = {"Positions": ("position", position), "Rotations": ("rotation", rotation)}
            with self._storing(self._sensors[sensor].inputs, {"Positions": (3,), "Rotations": (4,)}, values):
                pass

    def step(self, positions: object, rotations: object) -> Frames:
        """Poses the bodies, worlds by bodies by 3 and by 4, and returns a frame of every sensor.

        The poses are arrays of NumPy, PyTorch, CuPy, JAX or DLPack. Those on the GPU stay there, and are
        read after all the work that this process has begun. The frames are complete on return.
        """
        return self._step(("positions", positions), ("rotations", rotations))

    def _step(self, positions: tuple[str, object], rotations: tuple[str, object]) -> Frames:
        for name, value in (positions, rotations):
            if value is None:
                raise ArgumentError(f"{name} must be an array, not None")
        with self._turn():
            # The GPU takes a while to turn to the copy, and to draw. What need not wait is done meanwhile.
            with self._storing(self._inputs, self._shapes, {"Positions": positions, "Rotations": rotations}):
                if on_gpu := self._client._session.on_gpu:
                    self._child.wake()
                slots = {name: self._free_slot(sensor) for name, sensor in self._sensors.items()}
                sensors = {n: _keys({"Frame": slots[n], **s.inputs}) for n, s in self._sensors.items()}
                request = {"State": _keys(self._inputs), "Sensors": sensors, "Release": self._released}
                line = to_line({"Step": request})
            for slot in slots.values():
                if slot.attachment:
                    slot.attachment.synchronize()  # kernels outlive the tensors that they were given
            self._child.send(line)
            frames = Frames({name: slot.lend(self._sensors[name].outputs) for name, slot in slots.items()})
            if on_gpu:
                self._child.poll()
            try:
                reply = self._child.receive()
            except DeviceError:
                for name, slot in slots.items():  # they are damaged
                    self._sensors[name].slots.remove(slot)
                    self._released.append(slot.key)
                raise
            self._released = []
        frames.spoiled = reply.get("Spoiled", [])
        return frames

    def _turn(self) -> threading.Lock:
        if self._pid != os.getpid():
            raise ClosedError("the batch belongs to the parent process; make it again after fork")
        with self._lock:
            self._child.settle()
        return self._lock

    @contextlib.contextmanager
    def _storing(
        self,
        inputs: dict[str, Input],
        shapes: Mapping[str, tuple[int, ...]],
        values: Mapping[str, tuple[str, object]],
    ) -> Iterator[None]:
        """Stores values, each with its argument's name, or none if one is wrong. The block runs meanwhile."""
        sources = {
            key: source_of(self._client, name, value, (self._worlds, *shapes[key]))
            for key, (name, value) in values.items()
            if value is not None
        }
        new = {
            k: Input(self._client, self._child, (self._worlds, *shapes[k])) for k in sources.keys() - inputs
        }
        with filling([(new.get(key) or inputs[key], source) for key, source in sources.items()]):
            yield
        inputs |= new
        self._released += [inputs.pop(key).key for key in values if key in inputs and key not in sources]

    def _free_slot(self, sensor: _Sensor) -> Slot:
        free = [slot for slot in sensor.slots if slot.free]
        for slot in free[_SPARE_FRAMES:]:
            sensor.slots.remove(slot)
            self._released.append(slot.key)
        if not free:
            sensor.slots.append(Slot(self._client, self._child, sensor.size))
            return sensor.slots[-1]
        return free[0]


def _keys(arrays: Mapping[str, Shared]) -> dict[str, str]:
    return {name: array.key for name, array in arrays.items()}
