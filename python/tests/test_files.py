"""The atrium command and this package agree with NumPy's and safetensors' own readers."""

import json

import numpy as np
import pytest

import atrium
from support import module


@pytest.mark.parametrize("flags", [[], ["--device-only"]])
def test_npy(server, client, tmp_path, flags):
    base = np.arange(24).reshape(2, 3, 4)
    for value in (
        base.astype("f4"),
        base.astype(">i2"),
        np.asfortranarray(base),
        base > 3,
        np.float64(2),
        base[:0],
    ):
        np.save(tmp_path / "in.npy", value)
        server.run("atrium", "put", "a", tmp_path / "in.npy", *flags)
        np.testing.assert_array_equal(client.lookup("a", value.dtype, value.shape).numpy(), value)
        server.run("atrium", "get", "a", tmp_path / "out.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), value)


@pytest.mark.parametrize("flags", [[], ["--device-only"]])
def test_safetensors(server, client, tmp_path, flags):
    files = module("safetensors.numpy")
    values = {
        "odd": np.arange(3, dtype="u1"),
        "w": np.ones((4, 5), "f2"),
        "n": np.array(7),
        "e": np.ones((0, 2)),
    }
    files.save_file(values, tmp_path / "in.safetensors", {"format": "np"})
    server.run("atrium", "put", "m", tmp_path / "in.safetensors", *flags)
    server.run("atrium", "get", "m", tmp_path / "out.safetensors")
    arrays = client.lookup_all("m")
    assert all(array.address % 512 == 0 for array in arrays.values())
    for got in (arrays, files.load_file(tmp_path / "out.safetensors")):
        assert got.keys() == values.keys()
        for key, value in values.items():
            np.testing.assert_array_equal(np.asarray(got[key]), value, strict=True)
    with module("safetensors").safe_open(tmp_path / "out.safetensors", "np") as file:
        assert file.metadata() == {"format": "np"}


def test_get_writes_what_python_published(server, client, tmp_path):
    tied = np.arange(5.0)
    client.publish("m", {"a": tied, "b": tied})
    server.run("atrium", "get", "m", tmp_path / "m.safetensors")
    server.run("atrium", "get", "m/b", tmp_path / "b.npy")
    loaded = module("safetensors.numpy").load_file(tmp_path / "m.safetensors")
    for got in (loaded["a"], loaded["b"], np.load(tmp_path / "b.npy")):
        np.testing.assert_array_equal(got, tied, strict=True)


def test_a_raw_file_takes_any_dtype_and_shape_that_fit(server, client, tmp_path):
    value = np.arange(6, dtype=np.float32).reshape(2, 3)
    value.tofile(tmp_path / "raw")
    server.run("atrium", "put", "raw", tmp_path / "raw")
    assert client.lookup("raw").numpy().tobytes() == value.tobytes()
    np.testing.assert_array_equal(client.lookup("raw", "float32", (None, 3)), value, strict=True)
    with pytest.raises(atrium.DTypeError, match="24 bytes"):
        client.lookup("raw", "complex128")
    with pytest.raises(atrium.ShapeError, match="6 of float32"):
        client.lookup("raw", "float32", (None, 4))


def test_a_scene_under_a_second_name_is_still_a_scene(server, client, tmp_path):
    (tmp_path / "wall.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    server.run("atrium", "scene", "load", "wall", tmp_path / "wall.obj")
    client.publish("alias", client.lookup("wall"))
    assert json.loads(server.run("atrium", "scene", "info", "alias", "--json"))["triangles"] == 1
