"""Batches of MuJoCo models, against MuJoCo's own rays and frames."""

import os
from pathlib import Path

import numpy as np
import pytest

import atrium
from atrium._mujoco_model import convert
from support import ROOT, module

DATA = Path(os.environ.get("ATRIUM_TEST_DATA", ROOT.parent / "shared/data")) / "robots/mjcf"
SEEN = np.array([1, 1, 1, 0, 0, 0], np.uint8)

ZOO = """
<mujoco>
  <asset>
    <mesh name="wedge" vertex="0 0 0  .4 0 0  0 .3 0  0 0 .2  .3 .3 .3"/>
    <hfield name="hills" nrow="3" ncol="4" size=".8 .5 .3 .1" elevation="0 1 .2 .5  .7 0 1 .3  .1 .6 0 .9"/>
  </asset>
  <worldbody>
    <geom type="plane" size="3 2 1"/>
    <geom type="hfield" hfield="hills" pos="0 1 .2" euler="0 0 20"/>
    <geom type="box" size="1 1 1" group="3"/>
    <geom type="box" size="1 1 1" rgba="1 1 1 0"/>
    <camera name="fixed" pos="0 -2.5 1.5" euler="65 0 5" fovy="50"/>
    <camera name="target" pos="2 -1 1.5" mode="targetbody" target="arm"/>
    <camera name="target com" pos="-2 -1 1.5" mode="targetbodycom" target="base"/>
    <camera name="flat" projection="orthographic"/>
    <body name="base" pos="0 0 .6">
      <freejoint/>
      <geom type="capsule" size=".1 .3"/>
      <geom type="cylinder" size=".15 .1" pos=".4 0 0" euler="30 40 0"/>
      <site name="roof" pos="0 0 .05"/>
      <camera name="track" pos="0 -2 .5" xyaxes="1 0 0 0 .3 1" mode="track"/>
      <camera name="track com" pos="0 2 .5" xyaxes="-1 0 0 0 -.3 1" mode="trackcom"/>
      <body name="arm" pos="-.5 0 0">
        <joint type="ball"/>
        <geom type="ellipsoid" size=".1 .2 .3"/>
        <geom type="box" size=".1 .15 .05" pos="0 .4 0" euler="10 20 30"/>
        <geom type="mesh" mesh="wedge" pos="0 -.5 0"/>
        <camera name="wrist" pos="0 0 1.5"/>
      </body>
    </body>
    <body mocap="true" pos="1 0 .3"><geom size=".2"/></body>
  </worldbody>
</mujoco>
"""


@pytest.fixture(scope="module")
def mujoco():
    return module("mujoco")


def jostle(mujoco, model, worlds):
    """Returns an MjData for each world, and their poses."""
    random, all_data = np.random.default_rng(0), [mujoco.MjData(model) for _ in range(worlds)]
    for data in all_data:
        mujoco.mj_integratePos(model, data.qpos, random.uniform(-0.4, 0.4, model.nv), 1)
        data.mocap_pos += random.uniform(-0.2, 0.2, data.mocap_pos.shape)
        mujoco.mj_fwdPosition(model, data)
    return all_data, np.array([d.xpos for d in all_data]), np.array([d.xquat for d in all_data])


def cast(mujoco, model, data, origin, direction, exclude=-1):
    geom = np.zeros(1, np.int32)
    distance = mujoco.mj_ray(model, data, origin, direction, SEEN, True, exclude, geom)
    return (distance if distance >= 0 else np.inf), geom[0]


def agreement(mujoco, client, model, cameras, worlds=3, width=40, height=30):
    """Returns the shares of pixels that are within 1 mm of mj_ray and on its geom, and that see anything."""
    all_data, xpos, xquat = jostle(mujoco, model, worlds)
    settings = {"type": "camera", "width": width, "height": height, "produce": ["depth", "instance"]}
    with atrium.mujoco.batch(client, model, worlds) as batch:
        for camera in cameras:
            batch.add_sensor(str(camera), settings, camera=camera)
        frames = batch.step(xpos, xquat)
    near = 1e-4  # the humanoid's eye lies on its skin, which mj_ray would hit
    close, same, seen = [], [], []
    for camera in cameras:
        depth, instance = (frames[str(camera)][name].numpy() for name in ("depth", "instance"))
        focal = height / 2 / np.tan(np.radians(model.camera(camera).fovy[0]) / 2)
        for world, y, x in np.ndindex(depth.shape):
            eye = all_data[world].camera(camera)
            way = eye.xmat.reshape(3, 3) @ [(x + 0.5 - width / 2) / focal, (height / 2 - y - 0.5) / focal, -1]
            distance, geom = cast(mujoco, model, all_data[world], eye.xpos + near * way, way)
            close.append(np.isclose(depth[world, y, x], distance + near, rtol=0, atol=1e-3))
            same.append(instance[world, y, x] == geom + 1)
            seen.append(geom >= 0)
    return np.mean(close), np.mean(same), np.mean(seen)


def test_every_geom_and_mode_of_camera_agrees_with_mj_ray(mujoco, client):
    cameras = ["fixed", "target", "target com", "track", "track com", "wrist"]
    close, same, seen = agreement(mujoco, client, mujoco.MjModel.from_xml_string(ZOO), cameras)
    assert close > 0.9995 and same > 0.9995 and seen > 0.5


@pytest.mark.parametrize(
    "file", ["mujoco_warp/humanoid/humanoid.xml", "suite/quadruped.xml", "third_party/kinova/jaco_hand.xml"]
)
def test_real_models_agree_with_mj_ray(mujoco, client, file):
    if not (DATA / file).exists():
        pytest.skip("the real models are not part of the project")
    spec = mujoco.MjSpec.from_file(str(DATA / file))
    robot = spec.worldbody.first_body()
    reach = 0.15 if "jaco" in file else 1.5
    robot.name = robot.name or "robot"
    mode = mujoco.mjtCamLight.mjCAMLIGHT_TARGETBODYCOM
    spec.worldbody.add_camera(pos=robot.pos + reach, mode=mode, targetbody=robot.name)
    model = spec.compile()
    close, _, seen = agreement(mujoco, client, model, range(model.ncam))
    print(f"{file}: {close:.3%} within 1 mm, {seen:.0%} seen")
    assert close >= 0.998 and seen > 0.05


def test_a_lidar_and_a_height_scan_agree_with_mj_ray(mujoco, client):
    model = mujoco.MjModel.from_xml_string(ZOO)
    (data,), xpos, xquat = jostle(mujoco, model, 1)
    with atrium.mujoco.batch(client, model) as batch:
        batch.add_sensor("roof", {"type": "lidar", "columns": 30}, site="roof")
        batch.add_sensor(
            "feet", {"type": "height_scan", "rows": 5, "columns": 9, "spacing": 0.3}, body="base"
        )
        frames = batch.step(xpos[0], xquat[0])
    points, site = frames["roof"]["points"].numpy()[0, ..., :3].reshape(-1, 3), data.site("roof")
    hits = points[np.isfinite(points[:, 0])] @ site.xmat.reshape(3, 3).T
    assert len(hits) > 50
    for way in hits:
        assert cast(mujoco, model, data, site.xpos, way, model.body("base").id)[0] == pytest.approx(1, 1e-3)

    model.geom_group[np.isin(model.geom_bodyid, [1, 2])] = 3  # the scan does not see its robot
    ahead = data.body("base").xmat.reshape(3, 3)[:, 0] * [1, 1, 0]
    ahead /= np.linalg.norm(ahead)
    heights = frames["feet"]["height"].numpy()[0]
    for row, column in np.ndindex(heights.shape):
        start = data.body("base").xpos + 0.3 * ((row - 2) * ahead + (column - 4) * np.cross([0, 0, 1], ahead))
        distance, _ = cast(mujoco, model, data, start + np.array([0, 0, 1]), [0, 0, -1])
        assert heights[row, column] == pytest.approx(distance - 1, abs=1e-4)
    assert np.ptp(heights) > 0.1


STAIR = """
<mujoco>
  <asset>
    <mesh name="stair" vertex="0 0 0  3 0 0  0 1 0  0 0 2  3 1 0  0 1 2  3 0 .5  3 1 .5  1 0 2  1 1 2"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="1 0 0" rgb2="0 1 0" width="8" height="8"/>
    <material name="tiles" texture="tiles"/>
  </asset>
  <worldbody>
    <body name="stair"><geom type="mesh" mesh="stair" pos="0 .3 0" euler="10 20 30" {}/></body>
    <camera pos="3 -2 3" mode="targetbodycom" target="stair"/>
  </worldbody>
</mujoco>
"""


def test_a_mesh_is_traced_in_the_axes_of_its_file(mujoco, client):
    def size(model):
        return np.ptp(convert(model, [0]).meshes[0].positions, axis=0)

    model = mujoco.MjModel.from_xml_string(STAIR.format(""))
    assert size(model) == pytest.approx([3, 1, 2], 1e-5)
    close, _, seen = agreement(mujoco, client, model, [0], worlds=1)
    assert close > 0.999 and seen > 0.1

    # A texture with no UVs needs MuJoCo's axes. The normals are the same in either.
    tiled = mujoco.MjModel.from_xml_string(STAIR.format('material="tiles"'))
    assert size(tiled) == pytest.approx(np.ptp(tiled.mesh_vert, axis=0)) != size(model)
    normals = []
    for each in (model, tiled):
        with atrium.mujoco.batch(client, each) as batch:
            batch.add_sensor(
                "eye", {"type": "camera", "width": 9, "height": 9, "produce": ["normals"]}, camera=0
            )
            normals.append(batch.step(*jostle(mujoco, each, 1)[1:])["eye"]["normals"].numpy())
    assert normals[0] == pytest.approx(normals[1], abs=1e-4) and normals[0].any()


PAINTED = """
<mujoco>
  <visual><headlight ambient=".2 .2 .2" diffuse="0 0 0" specular="0 0 0"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0 0 1" rgb2="1 0 0" width="8" height="8"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="1 0 0" rgb2="0 1 0" width="64" height="64"/>
    <material name="tiles" texture="tiles" specular="0"/>
  </asset>
  <worldbody>
    <geom type="plane" size="1 1 1" material="tiles"/>
    <geom size=".2" pos=".5 .5 3"/>
    <light type="directional" dir="0 0 -1" diffuse=".6 .6 .6"/>
    <camera name="down" pos="0 0 1" fovy="90"/>
    <camera name="up" pos="0 0 1" euler="180 0 0" fovy="1"/>
  </worldbody>
</mujoco>
"""


def test_textures_lights_and_what_differs_by_world(mujoco, client):
    model = mujoco.MjModel.from_xml_string(PAINTED)
    _, xpos, xquat = jostle(mujoco, model, 3)
    with atrium.mujoco.batch(client, model, 3) as batch:
        for camera in ("down", "up"):
            batch.add_sensor(camera, {"type": "camera", "width": 2, "height": 2}, camera=camera)
        frames = batch.step(xpos, xquat)
        lit = [[[204, 0, 0], [0, 51, 0]], [[0, 204, 0], [204, 0, 0]]]  # the ball shades the top right
        assert (frames["down"]["color"].numpy() == lit).all()
        assert (frames["up"]["color"].numpy()[..., 2] > 240).all()

        rgba, light = np.tile(model.geom_rgba, (3, 1, 1)), np.tile(model.light_diffuse, (3, 1, 1))
        rgba[1, 1, 3], light[2] = 0, 0
        batch.vary(geom_rgba=rgba, light_diffuse=light)
        batch.place("down", position=[[0, 0, 1], [0, 0, 1], [0, 0, 0.5]])
        frames = batch.step(xpos, xquat)
        assert frames["down"]["color"].numpy().max(3).tolist() == [
            [[204, 51], [204, 204]],
            [[204, 204], [204, 204]],
            [[51, 51], [51, 51]],
        ]
        assert frames["down"]["depth"].numpy()[:, 0, 0] == pytest.approx([1, 1, 0.5])
        batch.vary(geom_rgba=None, light_diffuse=None)
        batch.place("down")
        assert (batch.step(xpos, xquat)["down"]["color"].numpy() == lit).all()


def test_near_clip_is_a_depth(mujoco, client):
    model = mujoco.MjModel.from_xml_string(PAINTED)
    _, xpos, xquat = jostle(mujoco, model, 1)
    for near, depth in [(0.99, 1), (1.01, np.inf)]:
        with atrium.mujoco.batch(client, model) as batch:
            batch.add_sensor("eye", {"type": "camera", "width": 2, "height": 2, "near_clip": near}, camera=0)
            assert batch.step(xpos, xquat)["eye"]["depth"].numpy() == pytest.approx(depth)


def test_bad_input_is_named(mujoco, client):
    model = mujoco.MjModel.from_xml_string(ZOO)
    _, xpos, xquat = jostle(mujoco, model, 2)
    camera = {"type": "camera", "width": 4, "height": 4}
    with atrium.mujoco.batch(client, model, 2) as batch:
        for call, error, words in [
            (lambda: atrium.mujoco.batch(client, mujoco.MjData(model)), atrium.ArgumentError, "MjModel"),
            (lambda: atrium.mujoco.batch(client, model, 0), atrium.ArgumentError, "worlds must be"),
            (lambda: batch.step(xpos[0], xquat), atrium.ShapeError, r"xpos .* \(4, 3\).* \(2, 4, 3\)"),
            (lambda: batch.step(xpos, xpos), atrium.ShapeError, r"xquat .* must have \(2, 4, 4\)"),
            (lambda: batch.step(xpos.astype(int), xquat), atrium.DTypeError, "xpos is int64"),
            (lambda: batch.step("here", xquat), atrium.ArgumentError, "xpos must be floats"),
            (lambda: batch.vary(body_mass=xpos), atrium.ArgumentError, "body_mass cannot.*geom_rgba"),
            (lambda: batch.add_sensor("a", camera, camera="wirst"), atrium.NotFoundError, "'wrist'"),
            (lambda: batch.add_sensor("a", camera), atrium.ArgumentError, "one of camera, site"),
            (lambda: batch.add_sensor("a", camera, camera="flat"), atrium.UnsupportedError, "no pinhole"),
            (lambda: batch.add_sensor("a", camera | {"widht": 3}, body=0), atrium.ArgumentError, "width"),
            (lambda: batch.add_sensor("a", {"type": "radar"}, body=0), atrium.ArgumentError, "height_scan"),
            (
                lambda: batch.add_sensor("a", camera, body=0, pos=(1, 2)),
                atrium.ShapeError,
                "^pos .* 3 finite",
            ),
            (lambda: batch.add_sensor("a", camera, body=0, quat=[np.nan] * 4), atrium.ShapeError, "^quat"),
            (lambda: batch.add_sensor("a", camera, body=0, ignore=1), atrium.ArgumentError, "ignore must"),
            (lambda: batch.add_sensor("a", camera, "wrist"), atrium.ArgumentError, "mount must.*camera="),
            (lambda: batch.add_sensor("a", camera | {"width": 1.5}, body=0), ValueError, '"a": width: exp'),
            (lambda: batch.step(model, xquat), atrium.DTypeError, "xpos must be floats .*, not MjModel$"),
            (lambda: atrium.mujoco.batch(None, model), atrium.ArgumentError, "client must be"),
        ]:
            with pytest.raises(error, match=words):
                call()
        batch.add_sensor("a", camera, body=0)
        assert batch.step(xpos, xquat)["a"]["color"].shape == (2, 4, 4, 3)
