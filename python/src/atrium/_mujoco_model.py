"""Turns a compiled MuJoCo model into a batch's. It reads the model's arrays, and never imports MuJoCo."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._batch_model import FIXED, Kind, Light, Material, Mesh, Model, Mount, Placed, Point, Shape

# MuJoCo's enumerations: mjtGeom, mjtCamLight, mjtLightType, mjtTexture and mjtTextureRole.
_KINDS: list[Kind] = ["plane", "mesh", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh", "mesh"]
_HEIGHT_FIELD, _BOX = 1, 6
_TRACK, _TRACK_COM, _TARGET, _TARGET_COM = 1, 2, 3, 4
_SPOT, _DIRECTIONAL, _IMAGE = 0, 1, 3
_FLAT, _SKYBOX = 0, 2
_RGB, _RGBA = 1, 8


def scalar_last(quaternion: Any) -> NDArray[Any]:
    return np.asarray(quaternion)[[1, 2, 3, 0]]


def _turned(q: NDArray[Any], vectors: NDArray[Any]) -> NDArray[Any]:
    twice = 2 * np.cross(q[:3], vectors)
    turned: NDArray[Any] = vectors + q[3] * twice + np.cross(q[:3], twice)
    return turned


def _after(q: NDArray[Any], r: NDArray[Any]) -> NDArray[Any]:
    """Returns the rotation by r and then q."""
    return np.array([*(q[3] * r[:3] + r[3] * q[:3] + np.cross(q[:3], r[:3])), q[3] * r[3] - q[:3] @ r[:3]])


def body_of(body: int) -> int:
    """MuJoCo's body 0 is the world, which never moves."""
    return int(body) or FIXED


def convert(m: Any, groups: Collection[int]) -> Model:
    """Shapes and lights keep MuJoCo's numbers, so that its arrays can differ by world as they are."""
    for what, seen in (("flexes", m.flex_group), ("skins", m.skin_group)):
        if np.isin(seen, list(groups)).any():
            warnings.warn(f"the model's {what} are not seen: a batch has rigid bodies only", stacklevel=3)
    meshes: dict[tuple[bool, int], int] = {}  # by whether it is a height field, and MuJoCo's number
    turns: dict[int, NDArray[Any]] = {}  # of the meshes, by MuJoCo's number
    textures: dict[int, int] = {-1: 0}
    shapes = []
    for geom in range(m.ngeom):
        if min(max(m.geom_group[geom], 0), 5) not in groups:
            shapes.append(Shape("none"))
            continue
        kind, source = _KINDS[m.geom_type[geom]], (m.geom_type[geom] == _HEIGHT_FIELD, m.geom_dataid[geom])
        rotation = scalar_last(m.geom_quat[geom])
        if kind == "mesh" and not source[0]:
            if source[1] not in turns:
                turns[source[1]] = _turn_for_tracing(m, source[1])
            rotation = _after(rotation, turns[source[1]] * [-1, -1, -1, 1])
        shapes.append(
            Shape(
                kind,
                body_of(m.geom_bodyid[geom]),
                np.maximum(m.geom_size[geom], 0),
                position=m.geom_pos[geom],
                rotation=rotation,
                mesh=meshes.setdefault(source, len(meshes)) if kind == "mesh" else 0,
                color=_rgba(m.geom_rgba[geom]),
                material=_material(m, m.geom_matid[geom], textures),
                label=m.geom_bodyid[geom] + 1,
                no_shadow=hasattr(m, "geom_castshadow") and not m.geom_castshadow[geom],
            )
        )
    sky = textures.setdefault(next(map(int, np.flatnonzero(m.tex_type == _SKYBOX)), -1), len(textures))
    head = m.vis.headlight
    lit = bool(head.active)
    return Model(
        _typical_poses(m),
        shapes,
        [_height_field(m, i) if is_field else _mesh(m, i, turns[i]) for is_field, i in meshes],
        [_texture(m, i) for i in textures if i >= 0],
        [_light(m, i) for i in range(m.nlight)],
        ambient=head.ambient * lit + m.light_ambient[m.light_active.astype(bool)].sum(0),
        headlight=Light(color=head.diffuse * lit, specular=head.specular * lit),
        sky=sky,
        scalar_first=True,
    )


def _rgba(color: NDArray[Any]) -> Any:
    """All zeros hides a geom in MuJoCo, and is the default in a batch."""
    return color if color.any() else (1, 1, 1, 0)


def _typical_poses(m: Any) -> list[Placed]:
    """Returns where the bodies are with every joint at rest."""
    positions, turns = np.zeros((m.nbody, 3)), np.tile([0.0, 0, 0, 1], (m.nbody, 1))
    for body in range(1, m.nbody):
        parent = m.body_parentid[body]
        positions[body] = positions[parent] + _turned(turns[parent], m.body_pos[body])
        turns[body] = _after(turns[parent], scalar_last(m.body_quat[body]))
    return [Placed(position=p, rotation=q) for p, q in zip(positions, turns, strict=True)]


def _material(m: Any, i: int, textures: dict[int, int]) -> Material | None:
    if i < 0:
        return None
    texture = next((t for t in m.mat_texid[i, [_RGB, _RGBA]] if t >= 0), -1)
    return Material(
        _rgba(m.mat_rgba[i]),
        texture=textures.setdefault(texture, len(textures)),
        cube=texture >= 0 and m.tex_type[texture] != _FLAT,
        repeat=m.mat_texrepeat[i],
        uniform=bool(m.mat_texuniform[i]),
        specular=m.mat_specular[i],
        shininess=m.mat_shininess[i],
        emission=m.mat_emission[i],
    )


def _texture(m: Any, i: int) -> NDArray[Any]:
    shape = int(m.tex_height[i]), int(m.tex_width[i]), int(m.tex_nchannel[i])
    pixels: NDArray[Any] = m.tex_data[m.tex_adr[i] :][: np.prod(shape)].reshape(shape)
    return pixels if shape[2] >= 3 else pixels[..., [0, 0, 0]]


def _faces(m: Any, i: int) -> slice:
    return slice(m.mesh_faceadr[i], m.mesh_faceadr[i] + m.mesh_facenum[i])


def _corners(m: Any, i: int, turn: NDArray[Any]) -> NDArray[Any]:
    vertices = _turned(turn, m.mesh_vert[m.mesh_vertadr[i] :][: m.mesh_vertnum[i]]).astype(np.float32)
    corners: NDArray[Any] = vertices[m.mesh_face[_faces(m, i)]]
    return corners


def _turn_for_tracing(m: Any, i: int) -> NDArray[Any]:
    """Returns the rotation back to the axes of a mesh's file, if its triangles have smaller boxes there.

    MuJoCo turns a mesh to its axes of inertia, and walls that lie askew take a third longer to trace.
    """
    unturned = np.array([0.0, 0, 0, 1])
    materials = m.geom_matid[(m.geom_type > _BOX) & (m.geom_dataid == i) & (m.geom_matid >= 0)]
    textures = [t for t in m.mat_texid[materials][:, [_RGB, _RGBA]].ravel() if t >= 0]
    if textures and (m.mesh_texcoordadr[i] < 0 or (m.tex_type[textures] != _FLAT).any()):
        return unturned  # such textures are laid along MuJoCo's axes

    def area(turn: NDArray[Any]) -> float:
        sides = np.ptp(_corners(m, i, turn), axis=1)
        return float((sides * np.roll(sides, 1, axis=1)).sum(dtype=float))

    return min(unturned, scalar_last(m.mesh_quat[i]), key=area)


def _mesh(m: Any, i: int, turn: NDArray[Any]) -> Mesh:
    """MuJoCo indexes positions, normals and UVs apart, so each corner becomes a vertex."""
    faces, corners = _faces(m, i), _corners(m, i, turn)
    normals = _turned(turn, m.mesh_normal[m.mesh_normaladr[i] :][: m.mesh_normalnum[i]]).astype(np.float32)
    normals = normals[m.mesh_facenormal[faces]]
    flat = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None]
    flat /= np.maximum(np.linalg.norm(flat, axis=2, keepdims=True), 1e-30)
    # As MuJoCo draws them, edges stay sharp where a vertex's normal is far from its face's.
    normals = np.where((normals * flat).sum(2, keepdims=True) < 0.8, flat, normals)
    first = m.mesh_texcoordadr[i]
    uvs = m.mesh_texcoord[first + m.mesh_facetexcoord[faces]].reshape(-1, 2) if first >= 0 else ()
    triangles = np.arange(3 * len(corners)).reshape(-1, 3)
    return Mesh(corners.reshape(-1, 3), triangles, normals.reshape(-1, 3), uvs)


def _height_field(m: Any, i: int) -> Mesh:
    """Returns the surface, with the walls and the base that close it."""
    rows, columns, (x, y, top, base) = int(m.hfield_nrow[i]), int(m.hfield_ncol[i]), m.hfield_size[i]
    heights = top * m.hfield_data[m.hfield_adr[i] :][: rows * columns].reshape(rows, columns)
    grid = np.dstack([*np.meshgrid(np.linspace(-x, x, columns), np.linspace(-y, y, rows)), heights])
    points, at = grid.reshape(-1, 3), np.arange(rows * columns).reshape(rows, columns)
    rim = np.concatenate([at[0, :-1], at[:-1, -1], at[-1, :0:-1], at[:0:-1, 0]])  # counter-clockwise
    under = len(points) + np.arange(len(rim))
    lower = np.vstack([points[rim] * [1, 1, 0], [0, 0, 0]]) - [0, 0, base]
    a, b, c, d = at[:-1, :-1].ravel(), at[:-1, 1:].ravel(), at[1:, 1:].ravel(), at[1:, :-1].ravel()
    next_rim, next_under, middle = np.roll(rim, -1), np.roll(under, -1), np.full_like(under, under[-1] + 1)
    triangles = [(a, b, c), (a, c, d), (under, next_under, next_rim), (under, next_rim, rim)]
    triangles.append((middle, next_under, under))
    return Mesh(np.vstack([points, lower]), np.vstack([np.column_stack(t) for t in triangles]))


def subtree(m: Any, root: int) -> list[int]:
    """Returns a body and all that hang from it."""
    bodies = {int(root): None}
    bodies.update((b, None) for b in range(root + 1, m.nbody) if m.body_parentid[b] in bodies)
    return list(bodies)


def _centre_of_mass(m: Any, root: int) -> list[Point]:
    points = [
        Point(body_of(b), m.body_ipos[b], m.body_mass[b]) for b in subtree(m, root) if m.body_mass[b] > 0
    ]
    return points or [Point(body_of(root), m.body_ipos[root])]


def _mount(m: Any, kind: str, i: int) -> dict[str, Any]:
    """Returns the fields of a Mount that put a "cam" or a "light" where its mode says."""
    mode, body, target = (getattr(m, f"{kind}_{key}")[i] for key in ("mode", "bodyid", "targetbodyid"))
    fields = {"body": body_of(body), "position": getattr(m, f"{kind}_pos")[i]}
    if mode == _TRACK:
        fields |= {"follow": [Point(body_of(body))], "position": getattr(m, f"{kind}_pos0")[i]}
    elif mode == _TRACK_COM:
        fields |= {"follow": _centre_of_mass(m, body), "position": getattr(m, f"{kind}_poscom0")[i]}
    elif mode in (_TARGET, _TARGET_COM) and target >= 0:
        fields["target"] = [Point(body_of(target))] if mode == _TARGET else _centre_of_mass(m, target)
    return fields


def camera_mount(m: Any, i: int) -> Mount:
    fields = _mount(m, "cam", i)
    rotation = _quaternion_of(m.cam_mat0[i]) if "follow" in fields else scalar_last(m.cam_quat[i])
    return Mount(**fields, rotation=rotation, backward=True)


def _quaternion_of(matrix: NDArray[Any]) -> NDArray[Any]:
    """Each row here is the quaternion times four times one of its parts. The largest is the most accurate."""
    r = matrix.reshape(3, 3)
    skew, trace = np.array([r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]]), np.trace(r)
    rows = np.block([[r + r.T + (1 - trace) * np.eye(3), skew[:, None]], [skew, 1 + trace]])
    best: NDArray[Any] = rows[np.argmax(np.diag(rows))]
    return best


def _light(m: Any, i: int) -> Light:
    kind = m.light_type[i] if hasattr(m, "light_type") else m.light_directional[i]  # before MuJoCo 3.3.3
    on = bool(m.light_active[i]) and kind != _IMAGE
    if kind == _IMAGE:
        warnings.warn(f"light {i} is an image, and does not shine in a batch", stacklevel=5)
    fields = _mount(m, "light", i)
    return Light(
        **fields,
        direction=m.light_dir0[i] if "follow" in fields else m.light_dir[i],
        color=m.light_diffuse[i] * on,
        specular=m.light_specular[i] * on,
        directional=kind == _DIRECTIONAL,
        shadows=bool(m.light_castshadow[i]),
        cutoff=min(m.light_cutoff[i], 180) if kind == _SPOT else 0,
        exponent=m.light_exponent[i],
        attenuation=m.light_attenuation[i],
    )
