import gc
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import atrium
from atrium import _storage
from support import eventually, module

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"


def test_every_dtype_and_shape_comes_back(client):
    rng = np.random.default_rng(0)
    for dtype in DTYPES.split():
        for shape in [(), (0,), (3, 0, 2), (5,), (2, 3, 4)]:
            value = np.asarray(rng.integers(0, 100, shape)).astype(dtype)
            client.publish("a", value)
            array = client.lookup("a", dtype, shape)
            np.testing.assert_array_equal(array.numpy(), value, strict=True)
            assert (array.dtype, array.shape, array.nbytes) == (dtype, shape, value.nbytes)


def test_any_layout_is_published_by_its_values(client):
    base = np.arange(24.0).reshape(4, 6)
    for value in (base.T, base[::-1, ::2], base.astype(">f8"), np.broadcast_to(base[0], (3, 6)), [[1, 2]]):
        client.publish("a", value)
        np.testing.assert_array_equal(client.lookup("a"), value)


def test_views_are_read_only(client):
    client.publish("a", np.arange(4))
    array = client.lookup("a")
    view = array.numpy()
    assert np.shares_memory(view, np.asarray(array))
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    with pytest.raises(atrium.ReadOnlyError, match="writable=True"):
        array.flush()
    with pytest.raises(TypeError, match="send its name"):
        pickle.dumps(array)


def test_a_writable_array_is_one_copy_in_two_processes(server, client):
    client.publish("a", np.zeros(4, np.int32), writable=True)
    view = client.lookup("a").numpy()
    server.python("import atrium; atrium.open().lookup('a').numpy()[2] = 7")
    assert view.tolist() == [0, 0, 7, 0]


def test_a_name_outlives_its_publisher(server, client):
    server.python("import atrium, numpy, os; atrium.open().publish('a', numpy.arange(9)); os._exit(0)")
    assert client.lookup("a").numpy().sum() == 36


def test_a_view_outlives_its_name_and_client_and_no_longer(start):
    server = start("emulated")
    with atrium.open(server.socket) as client:
        client.publish("a", np.full(1 << 20, 3, np.int32))
        view = client.lookup("a").numpy()[::2]
        client.remove("a")
    with atrium.open(server.socket) as other:
        other.publish("b", np.full(1 << 20, 4, np.int32))
        other.remove("b")
    assert (view == 3).all() and server.used() >= 4 << 20
    del view
    eventually(lambda: server.used() == 0 and not server.status()["clients"])
    with pytest.raises(atrium.ClosedError):
        client.names()


def test_replacing_leaks_neither_memory_nor_descriptors(start):
    server = start("emulated")
    with atrium.open(server.socket) as client:
        gc.collect()
        files = len(os.listdir("/proc/self/fd"))
        held = []
        for i in range(200):
            client.publish("a", np.full(100, i))
            held.append(client.lookup("a").numpy())
        assert [int(view[0]) for view in held] == list(range(200))
        assert len(os.listdir("/proc/self/fd")) == files
        held.clear()
        client.remove("a")
        eventually(lambda: server.used() == 0)


def test_device_only_arrays_pass_through_a_staging_area(client, monkeypatch):
    monkeypatch.setattr(_storage, "STAGE_BYTES", 1 << 16)
    values = {"x": np.arange(50_001, dtype=np.int32), "y": np.arange(70_003).astype(np.uint8)}
    client.publish("d", values, device_only=True)
    for key, array in client.lookup_all("d").items():
        assert array.device_only == (client.device != "cpu")
        np.testing.assert_array_equal(array.numpy(), values[key], strict=True)
        assert not array.numpy().flags.writeable


def test_a_mapping_is_one_aligned_buffer(client):
    tied = np.arange(7, dtype=np.float32)
    client.publish("m", {"a": np.ones(3, np.uint8), "b/c": tied, "d": tied, "none": np.zeros((0, 2))})
    arrays = client.lookup_all("m")
    assert list(arrays) == ["a", "b/c", "d", "none"]
    assert arrays["b/c"].address == arrays["d"].address == arrays["a"].address + 512
    np.testing.assert_array_equal(client.lookup("m/b/c"), tied)
    with pytest.raises(atrium.ArgumentError, match="lookup_all"):
        client.lookup("m")


def test_an_array_gains_a_name_with_no_copy(client):
    client.publish("a", np.arange(4))
    client.publish("b", client.lookup("a"))
    assert client.lookup("b").address == client.lookup("a").address
    own = client.zeros(4)
    client.publish("frozen", own)
    client.publish("live", own, writable=True)
    own.numpy()[:] = 1
    assert client.lookup("frozen").numpy().sum() == 0
    assert client.lookup("live").numpy().sum() == 4


def test_bfloat16(client):
    value = np.arange(6).astype(module("ml_dtypes").bfloat16)
    client.publish("a", value)
    assert client.lookup("a").dtype == "bfloat16"
    np.testing.assert_array_equal(client.lookup("a").numpy(), value, strict=True)


def test_numpy_takes_dlpack(servers):
    with atrium.open(servers("emulated").socket) as client:
        for dtype in DTYPES.split()[1:]:
            own = client.array(np.arange(6).astype(dtype).reshape(2, 3))
            np.testing.assert_array_equal(np.from_dlpack(own), own.numpy(), strict=True)
            assert np.shares_memory(np.from_dlpack(own), own.numpy())


def test_bad_input_names_its_cause(client):
    client.publish("weights", np.zeros((2, 3), np.float32))
    with pytest.raises(atrium.NotFoundError, match="weights") as caught:
        client.lookup("wieghts")
    assert caught.value.near == ["weights"]
    assert str(caught.value).count("weights") == 1
    with pytest.raises(atrium.DTypeError, match="is float32, not int32"):
        client.lookup("weights", np.int32)
    with pytest.raises(atrium.ShapeError, match=r"\(2, 3\), not \(None, 4\)"):
        client.lookup("weights", shape=(None, 4))
    with pytest.raises(atrium.DTypeError, match="'label': dtype <U1 cannot be shared"):
        client.publish("weights", {"x": [1], "label": ["a"]})
    with pytest.raises(atrium.ArgumentError, match="keys"):
        client.publish("weights", {1: [1]})
    with pytest.raises(atrium.ArgumentError, match="name"):
        client.publish("", [1])
    with pytest.raises(atrium.LimitError):
        client.zeros(1 << 50, np.uint8)
    with pytest.raises(atrium.ShapeError):
        client.zeros((2, -1))
    with pytest.raises(atrium.NotFoundError):
        client.remove("other")
    assert client.lookup("weights").shape == (2, 3)


def test_values_that_the_protocol_cannot_carry(server, client):
    lone = "a\ud800"
    for call in (
        client.lookup,
        client.lookup_all,
        client.remove,
        client.watch,
        lambda name: client.publish(name, [1]),
        lambda name: client.publish("a", {name: [1]}),
        lambda name: client.load_module("", name=name),
        lambda name: atrium.open(server.socket, name=name),
    ):
        with pytest.raises(atrium.ArgumentError, match=r"name must be text .*, not 'a\\ud800'"):
            call(lone)
    for cause, call in {
        "name must be text .*, not 7": lambda: client.lookup(7),
        "seen must be an integer from 0": lambda: client.watch("a", -1),
        "the code of 'module'": lambda: client.load_module(lone),
        "is no path": lambda: atrium.open(server.socket + lone),
        "inhomogeneous": lambda: client.publish("a", [[1], [2, 3]]),
    }.items():
        with pytest.raises(atrium.ArgumentError, match=cause):
            call()
    assert client.names() == []


def test_a_program_whose_file_name_is_not_utf_8(server, monkeypatch):
    monkeypatch.setattr("sys.argv", ["caf\udce9.py"])
    with atrium.open(server.socket):
        assert "caf?.py" in [client["name"] for client in server.status()["clients"]]


def test_watch_with_no_time_and_with_all_the_time(client):
    generation = client.publish("a", [1])
    for timeout in [0] * 20 + [float("inf")]:
        assert client.watch("a", timeout=timeout) == generation
    with pytest.raises(TimeoutError, match="'a' has not changed"):
        client.watch("a", generation, timeout=0)


def test_watch_times_out_and_wakes(client):
    with pytest.raises(TimeoutError, match="'a' has not been published"):
        client.watch("a", timeout=0.01)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.watch, "a")
        generation = client.publish("a", [1])
        assert waiting.result() == generation == client.lookup("a").generation


def test_follow_skips_to_the_newest_and_ends_with_the_name(client):
    client.publish("f", {"n": [0]})
    values = client.follow("f")
    assert next(values)["n"].numpy() == 0
    client.publish("f", {"n": [1]})
    client.publish("f", {"n": [2]})
    assert next(values)["n"].numpy() == 2
    client.remove("f")
    assert list(values) == []


def test_threads_look_up_and_drop_while_names_change(client):
    client.publish("a", np.zeros(1000))
    done = threading.Event()

    def read():
        count = 0
        while not done.is_set() or not count:
            cycle = [client.lookup("a").numpy()]
            cycle.append(cycle)  # so that the collector drops it, at any moment
            assert (cycle[0] == cycle[0][0]).all()
            count += 1

    thresholds = gc.get_threshold()
    gc.set_threshold(20, 5, 1000)
    try:
        with ThreadPoolExecutor() as pool:
            readers = [pool.submit(read) for _ in range(4)]
            try:
                for i in range(50):
                    client.publish("a", np.full(1000, float(i)))
            finally:
                done.set()
            for reader in readers:
                reader.result()
    finally:
        gc.set_threshold(*thresholds)
