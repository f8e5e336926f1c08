"""Attaching, with a mock driver that maps the emulated device's memory."""

import ctypes
import gc
import mmap
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import atrium
from atrium import _attach, _dlpack, _driver, _host
from support import GPU, Producer, eventually, tool

pytestmark = pytest.mark.skipif(GPU, reason="the real driver has the addresses")
UUID = "GPU-11111111-1111-1111-1111-111111111111"
BIG = 1 << 20  # float32 values: a chunk of their own


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "mock_cuda.so"
    source = Path(__file__).with_name("mock_cuda.c")
    subprocess.run([tool("cc"), "-shared", "-fPIC", "-Wall", "-Werror", "-o", path, source], check=True)
    return path


@pytest.fixture
def mock(library, monkeypatch):
    """Returns a function that gives the mock's variables."""
    monkeypatch.setattr(_driver, "LIBRARY", str(library))
    monkeypatch.setattr(_attach, "_attacher", None)
    driver = ctypes.CDLL(library)

    def variable(name, kind=ctypes.c_int):
        return kind.in_dll(driver, "mock_" + name)

    yield variable
    gc.collect()
    driver.mock_reset()
    assert [variable(name).value for name in ("mappings", "handles", "depth")] == [0, 0, 0]


@pytest.fixture
def server(mock, start):
    return start("emulated")


def disguised(server, uuid=UUID):
    client = atrium.open(server.socket)
    client._session.device.name, client._session.device.uuid = "cuda:0", uuid
    return client


@pytest.fixture
def client(server):
    with disguised(server) as client:
        yield client


def device_view(array):
    """Takes the array as a framework would. The mock's device addresses can be read here."""
    tensor = _dlpack.borrow(array)
    return _host.wrap(tensor.pointer, tensor.shape, tensor.element.raw_dtype, array.writable, tensor.capsule)


def permissions(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(part, 16) for part in line.split()[0].split("-"))
        if low <= address < high:
            return line.split()[1][:2]


class Foreign:
    """Another library's array on the mock's GPU."""

    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__array_interface__


@pytest.mark.parametrize("device_only", [False, True])
def test_a_tensor_lies_at_the_shared_address(client, device_only):
    value = np.arange(12, dtype=np.float32).reshape(3, 4)
    client.publish("m", {"first": value + 1, "a": value}, device_only=device_only)
    array = client.lookup("m/a")
    assert array.__dlpack_device__() == (2, 0)
    tensor = device_view(array)
    assert tensor.ctypes.data == array.address != array.numpy().ctypes.data
    assert permissions(array.address) == "r-"
    np.testing.assert_array_equal(tensor, value, strict=True)
    interface = array.__cuda_array_interface__
    assert (interface["data"], interface["shape"], interface["typestr"]) == (
        (array.address, True),
        (3, 4),
        "<f4",
    )


def test_the_reference_lasts_as_long_as_the_last_tensor(server, mock):
    with disguised(server) as client, disguised(server) as other:
        client.publish("a", np.ones(BIG, np.float32))
        first, second = device_view(client.lookup("a")), device_view(other.lookup("a"))
        client.remove("a")
    assert mock("mappings").value == 1
    del first
    assert second.sum() == BIG and server.used() >= 4 * BIG
    del second
    assert mock("mappings").value == 0
    eventually(lambda: server.used() == 0)


def test_queued_work_ends_before_its_memory_is_unmapped(client, mock):
    client.publish("a", np.ones(BIG, np.float32))
    tensor, result = device_view(client.lookup("a")), np.zeros(4, np.float32)
    mock("queued", ctypes.c_uint64 * 3)[:] = result.ctypes.data, tensor.ctypes.data, 16
    del tensor
    assert mock("mappings").value == 0 and result.sum() == 4


@pytest.mark.parametrize("device_only", [False, True])
def test_publishing_waits_for_the_stream_that_writes_the_tensor(client, mock, device_only):
    written, tensor = np.arange(100.0), np.zeros(100)
    mock("queued", ctypes.c_uint64 * 3)[:] = tensor.ctypes.data, written.ctypes.data, written.nbytes
    client.publish("m", {"gpu": Foreign(tensor), "cpu": -written}, device_only=device_only)
    arrays = client.lookup_all("m")
    for read in (device_view, atrium.Array.numpy):
        np.testing.assert_array_equal(read(arrays["gpu"]), written)
        np.testing.assert_array_equal(read(arrays["cpu"]), -written)
    with pytest.raises(atrium.ArgumentError, match="contiguous"):
        client.publish("m", Foreign(tensor[::2]))


def test_a_batch_waits_for_what_writes_its_poses_and_reads_its_frames(server, mock):
    def depth_at(x):
        written, positions = np.array([x, 0, 0], "f4"), np.zeros((1, 3), "f4")
        mock("queued", ctypes.c_uint64 * 3)[:] = positions.ctypes.data, written.ctypes.data, 12
        return batch.step(Foreign(positions), rotations)["eye"]["depth"]

    ball, rotations = atrium.batch.Model(1, [atrium.batch.Shape("sphere", 0, [1])]), [[0, 0, 0, 1]]
    with atrium.open(server.socket) as client, atrium.batch.Batch(client, ball, 1) as batch:
        batch.add_sensor("eye", {"type": "camera", "width": 1, "height": 1})
        client._session.device.name, client._session.device.uuid = "cuda:0", UUID
        held = [device_view(depth_at(x)) for x in (2, 3, 4)]
        assert [view.item() for view in held] == pytest.approx([1, 2, 3])

        read, addresses = np.zeros(1, "f4"), [view.ctypes.data for view in held]
        del held
        mock("queued", ctypes.c_uint64 * 3)[:] = read.ctypes.data, addresses[0], 4
        assert device_view(batch.step([[9, 0, 0]], rotations)["eye"]["depth"]).item() == pytest.approx(8)
        assert read.item() == pytest.approx(1)
        assert {depth_at(x).address for x in (5, 6, 7)} == {addresses[0]}


@pytest.mark.parametrize(("declared", "exported"), [(3, 3), (3, 1), (13, 13)])
def test_publishing_waits_for_pinned_and_managed_tensors(client, mock, declared, exported):
    written, tensor = np.arange(100.0), np.zeros(100)
    mock("queued", ctypes.c_uint64 * 3)[:] = tensor.ctypes.data, written.ctypes.data, written.nbytes
    client.publish("a", Producer(tensor, declared, device_type=exported))
    np.testing.assert_array_equal(client.lookup("a").numpy(), written)


def test_a_big_endian_gpu_array_is_published_by_its_values(client):
    for dtype in (">i2", ">f4", ">c16"):
        client.publish("a", Foreign(np.arange(4).astype(dtype)))
        assert client.lookup("a").numpy().tolist() == [0, 1, 2, 3]


def test_a_mig_instance_has_its_own_prefix(mock, monkeypatch):
    monkeypatch.setattr(mock("mig"), "value", 1)
    assert _driver.Driver().uuids == [UUID.replace("GPU", "MIG")]


def test_a_view_and_a_tensor_that_are_both_held_lose_no_write(client):
    own = client.zeros(3)
    tensor, view = device_view(own), own.numpy()
    tensor[0] = 1
    assert own.numpy().tolist() == [1, 0, 0]
    view[1] = 2
    assert own.numpy().tolist() == tensor.tolist() == [1, 2, 0]
    view[2], tensor[2] = 3, 4
    with pytest.raises(atrium.ArgumentError, match="both on the host and on the device"):
        own.numpy()
    with pytest.raises(atrium.ArgumentError, match="discard=True"):
        own.acquire()
    assert view.tolist() == [1, 2, 3]
    own.acquire(discard=True)
    tensor[0] = 5
    del tensor
    assert own.numpy().tolist() == [5, 2, 4]


def test_a_gpu_tensor_can_be_published_to_a_server_without_one(server):
    with atrium.open(server.socket) as client:
        client.publish("a", Foreign(np.arange(5)))
        assert client.lookup("a").numpy().tolist() == [0, 1, 2, 3, 4]
        assert not hasattr(client.lookup("a"), "__cuda_array_interface__")


def test_a_writable_array_goes_to_the_tensor_and_back(client):
    own = client.zeros(4)
    own.numpy()[0] = 1
    tensor = device_view(own)
    tensor[1] = 2
    assert own.numpy().tolist() == [1, 2, 0, 0]


def test_a_chunk_is_writable_only_while_a_writable_array_in_it_is_attached(client, mock):
    client.publish("a", [1])
    frozen = device_view(client.lookup("a"))
    live = device_view(client.zeros(1))
    assert mock("mappings").value == 1 and permissions(frozen.ctypes.data) == "rw"
    del live
    assert permissions(frozen.ctypes.data) == "r-"


def test_a_failed_attach_rolls_back(client, mock):
    client.publish("a", [7])
    mock("fail_access").value = 1
    with pytest.raises(atrium.CudaError, match="cuMemSetAccess failed: CUDA_ERROR_OUT_OF_MEMORY"):
        device_view(client.lookup("a"))
    mock("fail_access").value = 0
    assert mock("mappings").value == 0
    assert device_view(client.lookup("a")) == 7


def test_another_gpu(server, client):
    client.publish("a", [7])
    with pytest.raises(atrium.WrongGPUError, match="GPU 0, not on GPU 1"):
        client.lookup("a").__dlpack__(dl_device=(2, 1))
    array = disguised(server, "GPU-22222222").lookup("a")
    with pytest.raises(atrium.WrongGPUError, match=f"GPU-22222222.*sees {UUID}.*CUDA_VISIBLE_DEVICES"):
        device_view(array)
    assert array.numpy() == 7


def test_addresses_that_are_taken(client, tmp_path):
    client.publish("a", [7])
    (tmp_path / "squatter").write_bytes(b"x")
    address = client._session.welcome.base + (1 << 30)
    with (tmp_path / "squatter").open() as file:
        assert _host._libc.mmap(address, 1, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0) == address
    try:
        with pytest.raises(atrium.AddressTakenError, match=f"squatter at {address:#x}"):
            device_view(client.lookup("a"))
    finally:
        _host._libc.munmap(address, 1)
    assert device_view(client.lookup("a")) == 7


def test_two_servers_at_one_address(client, start):
    other = disguised(start("emulated"))
    client.publish("a", [1])
    other.publish("a", [2])
    tensor = device_view(client.lookup("a"))
    with pytest.raises(atrium.AddressTakenError, match="another server"):
        device_view(other.lookup("a"))
    del tensor
    assert device_view(other.lookup("a")) == 2


def test_no_driver_and_no_cuda_after_fork(client, monkeypatch, tmp_path):
    client.publish("a", [7])
    with monkeypatch.context() as patch:
        patch.setattr(_driver, "LIBRARY", str(tmp_path / "libcuda.so.1"))
        with pytest.raises(atrium.CudaError, match="cannot load the CUDA driver"):
            device_view(client.lookup("a"))
    monkeypatch.setattr(_attach.attacher(), "_pid", os.getppid())
    with pytest.raises(atrium.CudaError, match="spawn"):
        device_view(client.lookup("a"))
