"""Batches with no MuJoCo: their frames, their lifetimes, and private servers."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import atrium
from atrium import _dlpack
from atrium.batch import Batch, Mesh, Model, Shape
from support import GPU, Producer, eventually, module

SHEET = Mesh([[0, 9, -9], [0, -9, -9], [0, 0, 9]], [[0, 1, 2]])
WALL = Model(bodies=1, shapes=[Shape("mesh", body=0)], meshes=[SHEET])
EYE = {"type": "camera", "width": 4, "height": 2, "produce": ["color", "depth"]}


def poses(*distances):
    """Returns the poses of walls at some distances."""
    return np.array([[[x, 0, 0]] for x in distances], float), np.tile([0.0, 0, 0, 1], (len(distances), 1, 1))


def depths(frames):
    return pytest.approx(frames["eye"]["depth"].numpy()[:, 0, 0].tolist(), nan_ok=True)


@pytest.fixture
def walls(client):
    with Batch(client, WALL, 3) as batch:
        batch.add_sensor("eye", EYE)
        yield batch


def test_a_frame_stays_while_any_view_of_it_is_held(walls):
    module("torch")
    kinds = [lambda a: a, lambda a: a.numpy()[1:], lambda a: a.torch()[1:]] * 2
    held = [keep(walls.step(*poses(i + 1, i + 1, i + 1))["eye"]["depth"]) for i, keep in enumerate(kinds)]
    addresses = {walls.step(*poses(9, 9, 9))["eye"]["depth"].address for _ in range(5)}
    walls.close()
    assert len(addresses) == 1
    for i, depth in enumerate(held):
        assert np.allclose(depth.numpy() if isinstance(depth, atrium.Array) else depth.tolist(), i + 1)
    with pytest.raises(atrium.ClosedError):
        walls.step(*poses(1, 1, 1))


def test_memory_is_given_back(start):
    server = start("emulated")
    with atrium.open(server.socket) as client:
        batch = Batch(client, WALL, 3)
        batch.add_sensor("eye", EYE | {"width": 256, "height": 256})
        held = [batch.step(*poses(1, 2, 3)) for _ in range(8)]
        most = server.used()
        del held
        batch.step(*poses(1, 2, 3))
        eventually(lambda: server.used() < 0.6 * most)
        assert len(client.names()) == 1
    eventually(lambda: server.used() == 0)


def test_poses_come_from_tensors_of_any_layout(walls, client):
    torch = module("torch")
    device = "cuda" if client.device.startswith("cuda") else "cpu"
    both = torch.tensor(np.concatenate(poses(1, 2, 3), axis=2), device=device, requires_grad=True)
    for kind in (torch.float64, torch.float32, torch.float16):
        assert depths(walls.step(both.to(kind)[..., :3], both.to(kind)[..., 3:])) == [1, 2, 3]
    assert depths(walls.step(*map(np.asfortranarray, poses(4, 5, 6)))) == [4, 5, 6]
    with pytest.raises(atrium.ArgumentError, match=r"positions must be floats .* on the CPU or a GPU"):
        walls.step(both.to("meta")[..., :3], both[..., 3:])


@pytest.mark.skipif(not GPU, reason="set ATRIUM_TEST_GPU=1")
def test_a_step_is_ordered_with_the_callers_streams(servers):
    torch, cupy, jax = module("torch"), module("cupy"), module("jax.numpy")
    with atrium.open(servers("cuda:0").socket) as client, Batch(client, WALL, 3) as batch:
        batch.add_sensor("eye", EYE)
        positions, rotations = (torch.tensor(a, dtype=torch.float32, device="cuda") for a in poses(1, 2, 3))
        late = []
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(4):
                torch.cuda._sleep(20_000_000)
                positions[..., 0] += 1
                depth = batch.step(positions, rotations)["eye"]["depth"].torch()
                torch.cuda._sleep(20_000_000)
                late.append(depth[0, 0, 0].clone())  # which runs after the frame has been dropped
                del depth
        torch.cuda.synchronize()
        assert [float(depth) for depth in late] == pytest.approx([2, 3, 4, 5])
        for library in (cupy, jax):
            depth = batch.step(*map(library.asarray, poses(4, 5, 6)))["eye"]["depth"]
            tensor = library.from_dlpack(depth)
            assert tensor[:, 0, 0].tolist() == pytest.approx([4, 5, 6])
            assert (tensor.data.ptr if library is cupy else tensor.unsafe_buffer_pointer()) == depth.address


def test_a_tensor_on_another_device_is_named(servers):
    positions, rotations = (array.astype("f4") for array in poses(1))
    refused = pytest.raises(atrium.WrongGPUError, match=r"rotations is on .* GPU 0 and the batch on cpu")
    with atrium.open(servers("cpu").socket) as client, refused:
        Batch(client, WALL, 1).step(positions, Producer(rotations, _dlpack.CUDA, device_type=_dlpack.CUDA))


def test_a_pose_that_is_not_finite_spoils_its_world_alone(walls):
    frames = walls.step(*poses(1, np.nan, 1e300))
    assert frames.spoiled == [1, 2] and depths(frames) == [1, np.nan, np.nan]
    assert frames["eye"]["color"].numpy().any(axis=(1, 2, 3)).tolist() == [True, False, False]
    assert walls.step(*poses(1, 2, 3)).spoiled == []


@pytest.mark.parametrize("channel", [0, 3])
def test_a_colour_that_is_not_finite_spoils_its_world_alone(walls, channel):
    colors = np.ones((3, 1, 4))
    colors[1, 0, channel] = np.nan
    walls.vary(colors=colors)
    frames = walls.step(*poses(1, 2, 3))
    assert frames.spoiled == [1] and depths(frames) == [1, np.nan, 3]
    walls.vary(colors=None)
    assert walls.step(*poses(1, 2, 3)).spoiled == []


@pytest.mark.parametrize("dtype", [">f4", ">f8"])
def test_poses_may_have_either_byte_order(walls, dtype):
    assert depths(walls.step(*(part.astype(dtype) for part in poses(1, 2, 3)))) == [1, 2, 3]


def test_a_mistake_about_outputs_is_told_what_there_is(walls):
    frames = walls.step(*poses(1, 2, 3))
    with pytest.raises(KeyError, match=r"'eyes' is not one of \['eye'\]"):
        frames["eyes"]
    with pytest.raises(KeyError, match=r"'rgb' is not one of \['color', 'depth'\]"):
        frames["eye"]["rgb"]
    with pytest.raises(TypeError, match=r"\.numpy\(\)"):
        frames["eye"]["depth"][0]
    assert np.asarray(frames["eye"]["depth"]).shape == (3, 2, 4)
    with pytest.raises(atrium.ArgumentError, match=r"not one of color, depth, normals, instance, label$"):
        walls.add_sensor("other", EYE | {"produce": ["rgb"]})


def test_what_does_not_fit_is_refused_before_it_is_allocated(start):
    server = start("emulated", "--memory-limit", "64MiB")
    with atrium.open(server.socket) as client:
        with pytest.raises(atrium.NoMemoryError, match=r"10000000 worlds need 1.* GiB"):
            Batch(client, WALL, 10**7)
        assert server.used() == 0
        batch = Batch(client, WALL, 3)
        with pytest.raises(atrium.NoMemoryError, match="eye"):
            batch.add_sensor("eye", EYE | {"width": 4096, "height": 4096})
        batch.add_sensor("eye", EYE)
        assert depths(batch.step(*poses(1, 2, 3))) == [1, 2, 3]


def test_a_bad_model_is_named(client):
    large = Mesh(np.zeros((100_000, 3)), [[0, 1, 2]])  # more than a socket holds
    for shape, words in [
        (Shape("ball"), r"shapes\[0\].kind must be one of"),
        (Shape("box", size=(1, 1, 1), position=(0, 0)), r"shapes\[0\].position must be 3"),
        (Shape("sphere", body=0.5, size=[1]), "shapes.body must be a value of type int"),
        (Shape("box", size=(1, 1)), "shape 0: the size"),
        (Shape("sphere", body=1, size=[1]), "shape 0: there is no body 1"),
    ]:
        with pytest.raises(atrium.ArgumentError, match=words):
            Batch(client, Model(1, [shape], [large]), 1)
    for model, words in [
        (Model(-1, []), "model.bodies must be"),
        (Model(1.5, []), "model.bodies must be"),
        (Model(1, ["sphere"]), r"shapes\[0\] must be an atrium.batch.Shape, not str"),
        (Model(1, [], [(large.positions, large.triangles)]), r"meshes\[0\] must be an atrium.batch.Mesh"),
    ]:
        with pytest.raises(atrium.ArgumentError, match=words):
            Batch(client, model, 1)


def test_a_batch_outlives_a_step_that_was_announced_and_never_sent(walls):
    walls._child.wake()
    walls._child.wake()
    assert depths(walls.step(*poses(1, 2, 3))) == [1, 2, 3]


def test_an_interrupted_step_leaves_the_batch_usable(walls):
    os.kill(walls._child.pid, signal.SIGSTOP)
    # This fails the test where it would hang.
    rescue = threading.Timer(20, os.kill, [walls._child.pid, signal.SIGCONT])
    rescue.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            walls.step(*poses(1, np.nan, 3))
    finally:
        rescue.cancel()
        os.kill(walls._child.pid, signal.SIGCONT)
    frames = walls.step(*poses(4, 5, 6))
    assert frames.spoiled == [] and depths(frames) == [4, 5, 6]
    os.kill(walls._child.pid, signal.SIGKILL)
    with pytest.raises(atrium.ServerError, match="has ended"):
        walls.step(*poses(4, 5, 6))


OWNER = """
import os, sys, atrium
client = atrium.open(start=True, device="emulated")
assert atrium.open(start=True, device="emulated").socket == client.socket
batch = atrium.batch.Batch(client, atrium.batch.Model(1, []), 1)
if os.fork():
    print(client.socket, batch._child.pid, flush=True)
sys.stdin.read()
"""


def test_a_private_server_ends_with_its_owner(servers):
    environment = {**servers("cpu").env, "ATRIUM_SOCKET": os.environ["ATRIUM_SOCKET"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], env=environment, text=True, **pipes) as owner:
        socket, host = owner.stdout.readline().split()
        with atrium.open(socket) as guest:
            assert guest.device == "emulated:0"
        owner.kill()  # while its forked child lives on
        eventually(lambda: not os.path.exists(os.path.dirname(socket)))
        eventually(lambda: not os.path.exists(f"/proc/{host}/exe"))


def test_start_joins_a_server_that_runs(servers):
    assert atrium.open(servers("cpu").socket, start=True).socket == servers("cpu").socket
    with pytest.raises(atrium.ServerError, match="abacus"):
        atrium.open(start=True, device="abacus")
