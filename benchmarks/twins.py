"""Simulated twins of two real RGB-D sets, and how many parts two estimators find in each set and in its twin.

    python -m pip install --no-deps --target CONTRIB opencv-contrib-python-headless
    PYTHONPATH=CONTRIB python benchmarks/twins.py [DATA] [--sets NAMES] [--only METHOD|none] [--seeds 0,1] --out DIR

A twin has the real set's meshes, intrinsics and labelled poses, and the simulator's own realistic camera. The size of
its bin and its colours are measured in each real frame. DIR gets each twin as a BOP set, and a picture of the real
frames beside it. The bins beside the pins need the `sim` extra.
"""

import argparse
import json
import runpy
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from depth_cameras import floor_under, ideal_depth, labelled_frames, relief
from point_pairs import METHODS, run
from scipy import ndimage

import posegauge as pg
from posegauge.geometry.poses import invert, make_poses, rotation_from_vector, transform
from posegauge.simulate import parts as catalogue
from posegauge.simulate.heaps import bin_mesh, settle
from posegauge.simulate.lighting import Lighting, Spot, make_lighting, patchy_room
from posegauge.simulate.materials import MATERIALS, Material
from posegauge.simulate.realism import Realism
from posegauge.simulate.renderers import make_renderer
from posegauge.simulate.session import record_scene
from posegauge.simulate.stage import Body, Scene, Stage
from posegauge.simulate.wear import worn

ALL_FRAMES = 10**6
WALL_MM, RIM_MM = 3.0, 8.0
# Readings this near the floor's plane are floor. A bin's rim is higher than this share of what is near the parts.
FLOOR_MM, RIM_PERCENTILE = 12.0, 97
# The albedo of a surface that is white in the real picture.
WHITE = 0.8
PLASTIC_ROUGHNESS = 0.3


@dataclass(frozen=True)
class Twin:
    """What the real set's files do not say."""

    camera: str
    table: Material
    material: Material | None = None
    """Of the parts. Without one they are plastic, of the colour that each has in the real picture."""
    has_flash: bool = False
    """The projector lights the picture."""
    neighbours: tuple = ()
    """For each further bin its place in the row, and the mesh, the material and the count of what it holds."""
    picture: dict = field(default_factory=dict)
    """Where the real camera's settings differ from the model's."""
    depth: dict = field(default_factory=dict)


TWINS = {
    "printed_parts": Twin("active-stereo", Material((0.5, 0.5, 0.48), 0.4)),
    "steel_pins": Twin(
        "structured-light",
        Material((0.02, 0.02, 0.02), 0.4),
        material=replace(MATERIALS["polished-steel"], roughness=0.1),
        has_flash=True,
        neighbours=(
            (-1, catalogue.bushing(30).mesh, "aluminium", 20),
            (1, catalogue.post(37, 55), "aluminium", 2),
            (2, catalogue.post(10, 75), "steel", 14),
        ),
        # These and the roughness were fitted to the real grey level, gaps and depth at each distance from a pin's rim.
        picture={"gamma": 1.5, "brightness": 1.0},
        # The real pins' flanks show no mirrored floor. Their labels were fitted to the depth, and so share its scale.
        depth={"false_share": 0.0, "glare_px": 4.0, "least_return": 0.005, "scale_error": 0.0},
    ),
}


def measure_bin(camera, depth, floor_from_camera, is_part):
    """`bin_from_camera`, half the size of its floor, its height, and the pixels that show its floor."""
    rows, columns = np.indices(depth.shape)
    rays = camera.rays(np.dstack([columns, rows]).reshape(-1, 2).astype(float)).reshape(*depth.shape, 3)
    points = transform(floor_from_camera, (rays * depth[..., None]).reshape(-1, 3)).reshape(rays.shape)
    level = np.median(points[..., 2][ndimage.binary_dilation(is_part, iterations=10) & ~is_part & (depth > 0)])
    is_floor = ndimage.binary_opening((depth > 0) & (np.abs(points[..., 2] - level) < FLOOR_MM), iterations=3)
    regions = ndimage.label(is_floor | ndimage.binary_dilation(is_part, iterations=10))[0]
    is_floor &= np.isin(regions, regions[is_part]) & ~is_part
    centre, size, degrees = cv2.minAreaRect(points[is_floor][:, :2].astype(np.float32))
    # The bin's x axis is the side that runs most nearly along the image's rows.
    along_rows = np.degrees(np.arctan2(floor_from_camera[1, 0], floor_from_camera[0, 0]))
    turns = round((along_rows - degrees) / 90)
    floor_from_bin = make_poses(rotation_from_vector([0, 0, np.radians(degrees + 90 * turns)]), (*centre, 0))
    height = np.percentile(points[depth > 0][:, 2], RIM_PERCENTILE)
    return invert(floor_from_bin) @ floor_from_camera, np.roll(size, turns) / 2, height, is_floor


def plastic_like(pixels, gamma):
    return Material(tuple(WHITE * (np.median(pixels, axis=0) / 255) ** gamma), PLASTIC_ROUGHNESS)


def build_scene(twin, sensor, picture, depth, meshes, random):
    """The scene, and `camera_from_world`."""
    owners = ideal_depth(sensor.camera, meshes)[1]
    floor_from_camera = floor_under(sensor.camera, depth, meshes, owners > 0)
    bin_from_camera, half_size, height, is_floor = measure_bin(sensor.camera, depth, floor_from_camera, owners > 0)
    bodies = []
    for number, mesh in enumerate(meshes, 1):
        material = twin.material or plastic_like(picture[owners == number], sensor.gamma)
        bodies.append(Body(mesh.moved(bin_from_camera), material))
    empty = Body(bin_mesh(half_size, height, WALL_MM, RIM_MM), plastic_like(picture[is_floor], sensor.gamma))
    bodies.append(empty)
    for place, mesh, material, count in twin.neighbours:
        shift = make_poses(None, (place * empty.mesh.extents[0], 0, 0))
        heap = [Body(mesh, MATERIALS[material]).moved(pose) for pose in settle([mesh] * count, half_size, random)]
        bodies += [body.moved(shift) for body in (empty, *heap)]
    world_from_bin = make_poses(None, (0, 0, 2 * WALL_MM))
    world_from_camera = world_from_bin @ bin_from_camera
    lighting = flash(sensor, world_from_camera, random) if twin.has_flash else make_lighting("room", None, random)
    return Scene(worn(Stage(tuple(bodies)), 1, random), world_from_bin, lighting, twin.table), invert(world_from_camera)


def flash(sensor, world_from_camera, random, lux=1000, room_lux=50):
    position = transform(world_from_camera, np.array([sensor.depth.baseline_mm, 0, 0]))
    candela = np.full(3, lux * (position[2] / 1000) ** 2)
    spot = Spot(position, world_from_camera[:3, 2], candela, np.radians(50), np.radians(60))
    return Lighting(patchy_room(room_lux, room_lux, (1, 1, 1), random), spot=spot)


def write_twin(real, folder, seed):
    """Returns a picture with the real colour and depth on the left, and the twin's on the right."""
    twin, rows = TWINS[real.name], []
    for path in [*real.glob("models/*"), *real.glob("test/*/*.json")]:
        (folder / path.relative_to(real)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / path.relative_to(real))
    scene_folder = min(real.glob("test/*")).relative_to(real)
    entries = json.loads((real / scene_folder / "scene_camera.json").read_text())
    for number, camera, depth, meshes in labelled_frames(real, ALL_FRAMES):
        random = np.random.default_rng([seed, number])
        picture = cv2.imread(str(next((real / scene_folder / "rgb").glob(f"{number:06d}.*"))))[..., ::-1]
        sensor = replace(pg.read_rig().select([twin.camera]).sensors[0], camera=camera)
        sensor = Realism().of_sensor(sensor, np.mean([mesh.box_centre[2] for mesh in meshes]))
        sensor = replace(sensor, **twin.picture, depth=replace(sensor.depth, **twin.depth))
        scene, camera_from_world = build_scene(twin, sensor, picture, depth, meshes, random)
        made = record_scene(make_renderer("soft"), sensor, scene, camera_from_world, random, random).images
        stored = np.rint(made["depth"] / entries[str(number)]["depth_scale"]).astype(np.uint16)
        for modality, image in (("rgb", made["rgb"][..., ::-1]), ("depth", stored)):
            (folder / scene_folder / modality).mkdir(exist_ok=True)
            cv2.imwrite(str(folder / scene_folder / modality / f"{number:06d}.png"), image)
        colours = [picture[..., ::-1], made["rgb"][..., ::-1]]
        rows.append(
            np.vstack([np.hstack(colours), np.hstack([relief(each, camera) for each in (depth, made["depth"])])])
        )
    return np.vstack(rows)


def count_found(method, root, results, count):
    dataset, parts = pg.BopDataset(root, "test"), pg.read_parts(root / "models")
    views = {image: dataset.view(image, "") for image in dataset.images("")}
    run(METHODS[method](parts, next(iter(views.values()))), views, results)
    return "{} of {}, {} false".format(*count(results, root))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--sets", default=",".join(TWINS))
    parser.add_argument("--only", choices=[*METHODS, "none"])
    parser.add_argument("--seeds", default="0")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    count = runpy.run_path(arguments.data.parent / "bench" / "count_found.py")["count"]
    for name in arguments.sets.split(","):
        roots = {"real": arguments.data / "rgbd" / name}
        for seed in arguments.seeds.split(","):
            folder = roots[f"twin-{seed}"] = arguments.out / f"{name}-{seed}"
            cv2.imwrite(f"{folder}.png", write_twin(roots["real"], folder, int(seed)))
        for method in [each for each in METHODS if arguments.only in (None, each)]:
            for kind, root in roots.items():
                found = count_found(method, root, arguments.out / f"{method}-{kind}_{name}.csv", count)
                print(f"{name}, {method}, {kind}: {found}", flush=True)


if __name__ == "__main__":
    main()
