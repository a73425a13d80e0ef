"""The draft renderer's loops over samples. Vectors are in the carrier's frame, and are tuples, to stay in registers.

A material's row is R, G, B, roughness, index, extinction, texture number (or -1) and the texture's size.
A light's row is its direction (for a spot, its position), R, G, B, angular radius, and a spot's axis and two angles.
"""

import math
from typing import TypeAlias

import numpy as np

from posegauge.compiled import kernel, lean
from posegauge.simulate.materials import LUMINANCE

Vector: TypeAlias = tuple[float, float, float]

SKY = -1


@lean
def _of(row: np.ndarray, start: int = 0) -> Vector:
    return float(row[start]), float(row[start + 1]), float(row[start + 2])


@lean
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@lean
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@lean
def _plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@lean
def _times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@lean
def _unit(a: Vector) -> Vector:
    return _plus((0.0, 0.0, 0.0), 1 / math.sqrt(max(_dot(a, a), 1e-60)), a)


@lean
def _turned(rows: np.ndarray, a: Vector) -> Vector:
    return _dot(_of(rows[0]), a), _dot(_of(rows[1]), a), _dot(_of(rows[2]), a)


@lean
def fresnel(cosine: float, index: float, extinction: float) -> tuple[float, float]:
    """The reflectance across the plane of incidence (s) and in it (p), for a complex refractive index."""
    squared = cosine * cosine
    sine_squared = 1 - squared
    real = index * index - extinction * extinction - sine_squared
    modulus = math.sqrt(real * real + 4 * index * index * extinction * extinction)
    twice = 2 * cosine * math.sqrt(max(0.5 * (modulus + real), 0.0))
    across = (modulus + squared - twice) / (modulus + squared + twice)
    even = squared * modulus + sine_squared * sine_squared
    return across, across * (even - twice * sine_squared) / (even + twice * sine_squared)


@lean
def _texel(textures: np.ndarray, material: np.ndarray, point: Vector) -> float:
    if material[6] < 0:
        return 1.0
    texture, size = textures[int(material[6])], textures.shape[1]
    x, y = point[0] / material[7] * size - 0.5, point[1] / material[7] * size - 0.5
    left, top = math.floor(x), math.floor(y)
    # The size is a power of two, so a mask wraps around.
    wrap, across = size - 1, x - left
    above, below = top & wrap, (top + 1) & wrap
    upper = (1 - across) * texture[above, left & wrap] + across * texture[above, (left + 1) & wrap]
    lower = (1 - across) * texture[below, left & wrap] + across * texture[below, (left + 1) & wrap]
    return upper + (y - top) * (lower - upper)


@kernel
def locate(
    eye: np.ndarray,
    rays: np.ndarray,
    faces: np.ndarray,
    triangles: np.ndarray,
    corner_normals: np.ndarray,
    face_materials: np.ndarray,
    world_from_carrier: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each ray: its point, lifted just clear of the surface; normal; mirror direction; material; and depth.

    A ray that meets no face goes on to the floor, whose material is number 0, or to the sky.
    """
    points, normals, mirrors = np.empty((3, len(rays), 3), dtype=np.float32)
    materials, depths, origin = np.empty(len(rays), dtype=np.int32), np.empty(len(rays), dtype=np.float32), _of(eye)
    for row, face in enumerate(faces):
        ray = _of(rays[row])
        if face >= 0:
            corner = _of(triangles[face, 0])
            first, second = _plus(_of(triangles[face, 1]), -1.0, corner), _plus(_of(triangles[face, 2]), -1.0, corner)
            flat, offset = _cross(first, second), _plus(origin, -1.0, corner)
            facing = _dot(flat, ray)
            scale, lever = 1 / (facing if abs(facing) > 1e-30 else 1e-30), _cross(ray, offset)
            depth = -_dot(flat, offset) * scale
            u, v = _dot(lever, second) * scale, -_dot(lever, first) * scale
            smooth = _plus((0.0, 0.0, 0.0), 1 - u - v, _of(corner_normals[face, 0]))
            smooth = _plus(_plus(smooth, u, _of(corner_normals[face, 1])), v, _of(corner_normals[face, 2]))
            side = -1.0 if facing > 0 else 1.0
            flat, normal = _unit(_plus((0.0, 0.0, 0.0), side, flat)), _unit(_plus((0.0, 0.0, 0.0), side, smooth))
            normal = normal if _dot(normal, ray) < 0 else flat
            materials[row] = face_materials[face]
        else:
            flat = normal = _of(world_from_carrier[2])
            descent = -_dot(flat, ray)
            depth = (_dot(flat, origin) + world_from_carrier[2, 3]) / descent if descent > 1e-3 else 0.0
            materials[row] = 0 if depth > 0 else SKY
        point, mirror = _plus(_plus(origin, depth, ray), 0.02, flat), _unit(_plus(ray, -2 * _dot(ray, normal), normal))
        depths[row] = max(depth, 0.0)
        for axis in range(3):
            points[row, axis], normals[row, axis], mirrors[row, axis] = point[axis], normal[axis], mirror[axis]
    return points, normals, mirrors, materials, depths


@lean
def _incident(light: np.ndarray, point: Vector) -> tuple[Vector, float]:
    """The direction to a light, and the factor on its colour that gives lux there."""
    if light[11] == 0:
        return _of(light), 1.0
    offset = _plus(_of(light), -1.0, point)
    towards = _unit(offset)
    cosine = -_dot(towards, _of(light, 7))
    if cosine < light[12]:
        return towards, 0.0
    falloff = min((light[11] - math.acos(min(cosine, 1.0))) / (light[11] - light[10]), 1.0)
    return towards, falloff * 1e6 / _dot(offset, offset)


@kernel
def shadow_rays(
    light: np.ndarray, points: np.ndarray, normals: np.ndarray, sphere: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The samples that a light could reach and that the stage's bounding sphere could shade, and their rays."""
    rows, rays, count = np.empty(len(points), dtype=np.int64), np.empty((len(points), 3), dtype=np.float32), 0
    for row in range(len(points)):
        point = _of(points[row])
        towards, strength = _incident(light, point)
        offset = _plus(_of(sphere), -1.0, point)
        miss, reach = _cross(offset, towards), sphere[3] + light[6] * abs(_dot(offset, towards))
        if strength > 0 and _dot(towards, _of(normals[row])) > 0 and _dot(miss, miss) < reach**2:
            rows[count], rays[count, 0], rays[count, 1], rays[count, 2] = row, towards[0], towards[1], towards[2]
            count += 1
    return rows[:count], rays[:count]


@lean
def _surroundings(maps: np.ndarray, direction: Vector, roughness: float) -> Vector:
    level, rows = maps[min(max(int(math.log2(max(roughness, 1e-3) / 0.025) + 0.5), 0), len(maps) - 1)], maps.shape[1]
    y = min(max(math.acos(min(max(direction[2], -1.0), 1.0)) * rows / math.pi - 0.5, 0.0), rows - 1.001)
    x = math.atan2(direction[1], direction[0]) * rows / math.pi - 0.5 + 2 * rows
    top, left, wrap, found = int(y), int(x), 2 * rows - 1, (0.0, 0.0, 0.0)
    for down in range(2):
        for right in range(2):
            weight = (y - top if down else 1 - y + top) * (x - left if right else 1 - x + left)
            found = _plus(found, weight, _of(level[top + down, (left + right) & wrap]))
    return found


@lean
def _ambient(terms: np.ndarray, normal: Vector) -> Vector:
    lux = _plus(
        _plus(_plus(_of(terms[3]), normal[0], _of(terms[0])), normal[1], _of(terms[1])), normal[2], _of(terms[2])
    )
    return max(lux[0], 0.0), max(lux[1], 0.0), max(lux[2], 0.0)


@lean
def _stokes(stokes: Vector, amount: float, direction: Vector, right: Vector, up: Vector) -> Vector:
    """Add light that is polarized along a direction, or across it for a negative amount."""
    x, y = _dot(direction, right), _dot(direction, up)
    return _plus(stokes, amount / max(x * x + y * y, 1e-30), (0.0, x * x - y * y, 2 * x * y))


@kernel
def shade(
    rays: np.ndarray,
    surface: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    openness: np.ndarray,
    mirrored: np.ndarray,
    inks: np.ndarray,
    wear: np.ndarray,
    looks: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    lights: np.ndarray,
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    camera_up: np.ndarray,
    polarized: bool,
) -> np.ndarray:
    """Diffuse light, a GGX lobe for each light, and one mirror bounce. `mirrored` is the face seen in it, or -1.

    `openness` is the share of each light, and last of the room's, that reaches a sample. `inks` multiply its colour.
    `wear` is the share of it that is bare, and the albedo of what covers the rest.
    """
    points, normals, mirrors, numbers = surface
    materials, textures, face_materials, corner_normals = looks
    maps, ambient, world_from_carrier = room
    out = np.empty((len(rays), 3), dtype=np.float32)
    for row in range(len(rays)):
        view = _unit(_plus((0.0, 0.0, 0.0), -1.0, _of(rays[row])))
        if numbers[row] == SKY:
            sky = _surroundings(maps, _turned(world_from_carrier, _unit(_of(rays[row]))), 0.0)
            out[row, 0], out[row, 1], out[row, 2] = (_dot(sky, LUMINANCE), 0.0, 0.0) if polarized else sky
            continue
        material, point, normal = materials[numbers[row]], _of(points[row]), _of(normals[row])
        roughness, index, extinction = material[3], material[4], material[5]
        right = _unit(_cross(_of(camera_up), view))
        up, facing = _cross(view, right), max(_dot(normal, view), 1e-3)
        tint = _of(material) if extinction > 0 else (1.0, 1.0, 1.0)

        seen = _surroundings(maps, _turned(world_from_carrier, _of(mirrors[row])), roughness)
        if mirrored[row] < 0:
            seen = _plus((0.0, 0.0, 0.0), openness[row, -1], seen)
        else:
            other, other_normal = materials[face_materials[mirrored[row]]], _of(corner_normals[mirrored[row], 0])
            lux = _ambient(ambient, other_normal)
            for light in lights:
                towards, strength = _incident(light, point)
                lux = _plus(lux, strength * max(_dot(towards, other_normal), 0.0), _of(light, 3))
            # The rougher the surface, the less of its lobe one neighbour fills.
            near = _plus((0.0, 0.0, 0.0), (0.35 if other[5] > 0 else 1.0) / math.pi, _times(lux, _of(other)))
            seen = _plus(seen, max(1 - 1.6 * roughness, 0.2), _plus(near, -1.0, seen))
        # At a grazing angle, a rough surface shows the facets that lean towards the eye.
        across, along = fresnel(max(facing, min(1.5 * roughness, 0.5)), index, extinction)
        reflected = _plus((0.0, 0.0, 0.0), (across + along) / 2, seen)
        sideways = _cross(normal, view)
        stokes = _stokes(
            (0.0, 0.0, 0.0), _dot(_times(seen, tint), LUMINANCE) * (across - along) / 2, sideways, right, up
        )

        lux = _plus((0.0, 0.0, 0.0), openness[row, -1], _ambient(ambient, normal))
        for number, light in enumerate(lights):
            towards, strength = _incident(light, point)
            lit = _dot(towards, normal)
            strength *= openness[row, number]
            if lit <= 0 or strength == 0:
                continue
            lux = _plus(lux, strength * lit, _of(light, 3))
            halfway, width = _unit(_plus(towards, 1.0, view)), roughness**2 + light[6] ** 2 / 8
            density = width / (math.pi * (_dot(halfway, normal) ** 2 * (width - 1) + 1) ** 2)
            masking = (lit + math.sqrt(width + (1 - width) * lit**2)) * (
                facing + math.sqrt(width + (1 - width) * facing**2)
            )
            lobe = strength * lit * density / masking
            s, p = fresnel(_dot(halfway, view), index, extinction)
            reflected = _plus(reflected, lobe * (s + p) / 2, _of(light, 3))
            if polarized:
                amount = lobe * (s - p) / 2 * _dot(_times(_of(light, 3), tint), LUMINANCE)
                stokes = _stokes(stokes, amount, _cross(halfway, view), right, up)
        total = _times(reflected, tint)
        if extinction == 0:
            place = (
                _plus(_turned(world_from_carrier, point), 1.0, _of(world_from_carrier[:, 3]))
                if numbers[row] == 0
                else point
            )
            # Light from inside crosses the coat on its way in and out, which polarizes it a little in the plane.
            body = _plus(
                (0.0, 0.0, 0.0),
                (1 - 2.2 * ((index - 1) / (index + 1)) ** 2) * _texel(textures, material, place) / math.pi,
                _times(lux, _times(_of(material), _of(inks[row]))),
            )
            total = _plus(total, 1 - (across + along) / 2, body)
            stokes = _stokes(stokes, _dot(body, LUMINANCE) * (along - across) / 2, sideways, right, up)
        bare = np.float64(wear[row, 0])
        cover = _plus((0.0, 0.0, 0.0), (1 - bare) * wear[row, 1] / math.pi, lux)
        sent = _plus(cover, bare, total)
        out[row, 0], out[row, 1], out[row, 2] = (
            (_dot(sent, LUMINANCE), bare * stokes[1], bare * stokes[2]) if polarized else sent
        )
    return out
