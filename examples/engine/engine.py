"""A small game engine that streams its world to Atrium over gRPC.

It knows nothing of Atrium but sim.proto, and it works in Unity's axes: Y is up
and Z is forward. A car with a lidar and a camera drives at a wall, in
lock-step, past a flag that waves.

    atrium serve --listen 7654 &
    pip install -r requirements.txt
    python engine.py 127.0.0.1:7654
"""

import argparse
import json
import math
import queue
import struct
import sys
from pathlib import Path

import grpc

sys.path.append(str(Path(__file__).resolve().parents[2] / "proto/atrium/sim/v1"))
sim, services = grpc.protos_and_services("sim.proto")

SCENE = "engine"
STEP_NS = 20_000_000  # the engine runs at 50 Hz
SPEED = 5.0  # metres a second
WALL = 20.0  # metres ahead at the start


def pack(code, rows):
    values = [value for row in rows for value in row]
    return struct.pack(f"<{len(values)}{code}", *values)


def vec(x, y, z):
    return sim.Vec3(x=x, y=y, z=z)


def add_mesh(name, positions, quads):
    triangles = [t for a, b, c, d in quads for t in ((a, b, c), (a, c, d))]
    mesh = sim.AddMesh(name=name, positions=pack("f", positions), triangles=pack("I", triangles))
    return sim.Change(add_mesh=mesh)


def add_instance(name, mesh, material, position, scale):
    where = sim.Transform(position=vec(*position), scale=vec(*scale))
    instance = sim.AddInstance(name=name, mesh=mesh, material=material, transform=where)
    return sim.Change(add_instance=instance)


def flag_at(seconds):
    """Returns the vertices of a strip of cloth."""
    return [(i / 4, y, i / 30 * math.sin(i - 6 * seconds)) for i in range(9) for y in (0, 1)]


def build_world():
    corners = [(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)]
    faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    paint = sim.SetMaterial(name="paint", base="steel", color=[0.7, 0.08, 0.05])
    return [
        add_mesh("cube", corners, faces),
        add_mesh("cloth", flag_at(0), [(i, i + 1, i + 3, i + 2) for i in range(0, 16, 2)]),
        sim.Change(set_material=paint),
        add_instance("ground", "cube", "concrete", (0, -0.5, 0), (100, 1, 100)),
        add_instance("wall", "cube", "concrete", (0, 3, WALL + 0.5), (30, 6, 1)),
        add_instance("flag", "cloth", "paint", (3, 2, 12), (1, 1, 1)),
        add_instance("car", "cube", "paint", (0, 1, 0), (2, 2, 4)),
    ]


def step_world(seconds):
    car = sim.MoveInstance(
        name="car",
        transform=sim.Transform(position=vec(0, 1, SPEED * seconds), scale=vec(2, 2, 4)),
        velocity=sim.Velocity(linear=vec(0, 0, SPEED)),
    )
    flag = sim.DeformMesh(name="cloth", positions=pack("f", flag_at(seconds)))
    return [sim.Change(move_instance=car), sim.Change(deform_mesh=flag)]


def depth_ahead(frame):
    """Returns the depth at the centre of a camera's frame."""
    depth = next(output for output in frame.outputs if output.name == "depth")
    height, width = depth.shape
    return struct.unpack_from("<f", depth.data, 4 * (height // 2 * width + width // 2))[0]


def connect(args):
    # gRPC refuses messages over 4 MiB unless told otherwise, and frames are larger.
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    if args.ca_file:
        trust = grpc.ssl_channel_credentials(args.ca_file.read_bytes())
        return grpc.secure_channel(args.address, trust, options)
    return grpc.insecure_channel(args.address, options)


def drive(atrium, auth, seconds):
    scene = sim.CreateSceneRequest(name=SCENE, axes=sim.AXES_UNITY, clock=sim.CLOCK_LOCK_STEP, replace=True)
    atrium.CreateScene(scene, metadata=auth)

    outgoing = queue.SimpleQueue()
    answers = atrium.StreamCommits(iter(outgoing.get, None), metadata=auth)

    def commit(time_ns, changes):
        request = sim.CommitRequest(scene=SCENE, time_ns=time_ns, changes=changes)
        outgoing.put(sim.StreamCommitsRequest(commit=request))
        answer = next(answers)
        if answer.HasField("rejected"):
            raise SystemExit(answer.rejected.message)

    commit(0, build_world())
    for name, settings in {
        "roof": {"type": "lidar", "model": "vlp16", "rate": 10},
        "front": {"type": "camera", "width": 320, "height": 240, "rate": 5},
    }.items():
        sensor = sim.CreateSensorRequest(
            name=name, scene=SCENE, settings=json.dumps(settings), mount="car", replace=True
        )
        sensor.pose.position.y = 0.5  # inside the car, which its own sensors do not see
        atrium.CreateSensor(sensor, metadata=auth)

    sweeps = atrium.Subscribe(sim.SubscribeRequest(sensor="roof", queue=64), metadata=auth)
    next(sweeps)  # the first response says that the subscription has begun

    for time_ns in range(0, round(seconds * 1e9) + 1, STEP_NS):
        commit(time_ns, step_world(time_ns / 1e9))
        step = sim.AdvanceRequest(scene=SCENE, time_ns=time_ns, with_outputs=True)
        for frame in atrium.Advance(step, metadata=auth).frames:
            if frame.sensor == "front":
                print(f"{frame.time_ns / 1e9:.1f} s: the wall is {depth_ahead(frame):.3f} m ahead")
    outgoing.put(None)

    ray = sim.CastRaysRequest(scene=SCENE, origins=pack("d", [(0, 4, 0)]), directions=pack("f", [(0, 0, 1)]))
    (distance,) = struct.unpack("<f", atrium.CastRays(ray, metadata=auth).distances)
    print(f"a ray from the start meets the wall at {distance:.3f} m")

    sweep = next(sweeps)
    rings = sweep.frame.outputs[0].shape[0]
    print(f"lidar sweep {sweep.frame.index} has {rings} rings; {sweep.dropped} were dropped")
    sweeps.cancel()


def main():
    parser = argparse.ArgumentParser(description="Drives a car at a wall in Atrium.")
    parser.add_argument("address", help="HOST:PORT of atrium serve --listen")
    parser.add_argument("--seconds", type=float, default=1.0, help="simulated time")
    parser.add_argument("--token-file", type=Path)
    parser.add_argument("--ca-file", type=Path, help="use TLS, and trust this certificate")
    args = parser.parse_args()
    auth = []
    if args.token_file:
        auth = [("authorization", "Bearer " + args.token_file.read_text().strip())]
    with connect(args) as channel:
        try:
            drive(services.SimServiceStub(channel), auth, args.seconds)
        except grpc.RpcError as error:
            raise SystemExit(f"engine: {error.code().name}: {error.details()}") from None


if __name__ == "__main__":
    main()
