"""Fusion, polarization and the draft renderer, in CPU seconds after warm-up, beside their peers.

    python benchmarks/images.py        (polanalyser must be installed for its row)

Exits with 1 if a target is missed.
"""

import subprocess
import sys
import time
from importlib.util import find_spec

import cv2
import numpy as np

import posegauge as pg
from posegauge.geometry.poses import invert, transform

MEMORY_PROBE = """
import re, numpy as np, posegauge as pg
images = list(np.random.default_rng(0).integers(0, 256, (4, 1944, 2592, 3), dtype=np.uint8))
for method in ("mertens", "debevec", "robertson", "linear"):
    pg.fuse(images, method, [1, 30, 80, 200]).picture
pg.decode_polarization([image[..., 0] for image in images], [1, 30, 80, 200]).edges()
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


def seconds(work, repeats=3):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats + 1))


def race(name, ours, peer, target):
    own, other = seconds(ours), seconds(peer)
    return f"{name}: {own:.3f} s against {other:.3f} s, {other / own:.1f}x (target {target})", other / own >= target


def results():
    session = pg.Session(pg.read_rig().select(["basler-hr1", "flir1"]), lighting="spotlight", seed=3)
    colour, polarization = session.rig.sensors
    images, times = list(session.record(0, colour).exposures.values()), np.float32(colour.exposures_ms)
    curve, debevec = np.arange(256.0), cv2.createMergeDebevec()
    yield race("Mertens", lambda: pg.fuse(images), lambda: cv2.createMergeMertens().process(images), 2)
    yield race(
        "linear, beside Debevec", lambda: pg.fuse(images, "linear", times), lambda: debevec.process(images, times), 3
    )
    for name, peer in (("debevec", debevec), ("robertson", cv2.createMergeRobertson())):
        yield race(
            name,
            lambda name=name: pg.fuse(images, name, times, response=curve),
            lambda peer=peer: peer.process(images, times),
            2,
        )
    if find_spec("polanalyser"):
        import polanalyser as pa

        mosaic = session.record(0, polarization).exposures[30]

        def with_polanalyser():
            stokes = pa.calcStokes(pa.demosaicing(mosaic, pa.COLOR_PolarMono), np.radians([0, 45, 90, 135]))
            with np.errstate(all="ignore"):
                return pa.cvtStokesToDoLP(stokes), pa.cvtStokesToAoLP(stokes)

        yield race("polarization", lambda: pg.decode_polarization([mosaic]).aolp, with_polanalyser, 4)
    megabytes = int(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE])) / 1024
    yield f"peak memory of all of them at 5 MP: {megabytes:.0f} MB (target 1000)", megabytes < 1000

    for carrier in ("basket", "dark-board", "patterned-board"):
        session = pg.Session(session.rig, carrier=carrier, seed=3)
        frame = seconds(lambda session=session: session.record(0, colour), 1)
        yield (
            f"draft, {carrier}: a 5 MP frame of 10 parts with its four exposures in {frame:.1f} s (target 4)",
            frame < 4,
        )
        rate = 50 / seconds(lambda session=session: crops(session, colour), 1)
        yield f"draft, {carrier}: {rate:.0f} crops of 128 x 128 a second (target 50)", rate >= 50


def crops(session, sensor):
    """Each of ten parts in five frames, rendered and exposed."""
    from posegauge.simulate.sensors import electrons_per_ms, expose

    random = np.random.default_rng(0)
    for frame in range(5):
        scene, camera_from_world = session.scene(frame), invert(session.base_from_camera(sensor))
        for left, top in (
            sensor.camera.project(transform(session.camera_from_part(frame, sensor), np.zeros(3))).astype(int) - 64
        ):
            radiance = session.renderer.render(scene, sensor.camera.cropped(left, top, 128, 128), camera_from_world)
            expose(sensor, electrons_per_ms(sensor, radiance), 80, random)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    misses = 0
    for line, is_met in results():
        misses += not is_met
        print(f"{'ok  ' if is_met else 'MISS'} {line}", flush=True)
    sys.exit(bool(misses))
