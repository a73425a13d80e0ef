"""Lighting x exposure x sensor, from both renderers: python benchmarks/contact_sheet.py docs/contact-sheet.jpg"""

import sys

import numpy as np
from matplotlib.figure import Figure

import posegauge as pg
from posegauge.geometry.poses import transform

SIZE, SCALE = 400, 0.5
rig = pg.read_rig().select(["basler-hr1", "basler-lr1", "flir1", "photoneo"]).scaled(SCALE)


def panels(session, frame):
    def record(sensor):
        middle = transform(session.camera_from_part(frame, sensor), np.zeros(3)).mean(axis=0)
        size = 2 * round(SIZE * sensor.camera.matrix[0, 0] / 2400)
        return session.record(
            frame,
            sensor,
            sensor.camera.cropped(*(sensor.camera.project(middle) - size / 2).astype(int) // 2 * 2, size, size),
        )

    high, low, polar, depth = map(record, rig.sensors)
    for time, image in high.exposures.items():
        yield f"Basler-HR, {time:g} ms", np.sqrt(image / 255), {}
    yield "Basler-HR, merged", high.images["rgb"], {}
    yield "Basler-LR, merged", low.images["rgb"], {}
    yield "FLIR, AoLP", polar.images["aolp"], {"cmap": "hsv", "vmin": 0, "vmax": 255}
    yield "FLIR, DoLP", polar.images["dolp"], {"cmap": "viridis", "vmin": 0, "vmax": 100}
    yield "Photoneo, HDR", depth.images["gray"], {"cmap": "gray", "vmin": 0, "vmax": 4095}
    distances = np.where(depth.images["depth"] > 0, depth.images["depth"], np.nan)
    nearest = np.nanquantile(distances, 0.02)
    yield "Photoneo, depth", distances, {"cmap": "cividis_r", "vmin": nearest, "vmax": nearest + 200}


figure = Figure(figsize=(20, 12.6), layout="constrained")
rows = iter(figure.subplots(6, 10))
for lighting, carrier in (("room", "basket"), ("daylight", "patterned-board"), ("spotlight", "dark-board")):
    for renderer in ("draft", "physical"):
        session, row = (
            pg.Session(rig, lighting=lighting, carrier=carrier, renderer=renderer, seed=5, instances=7),
            next(rows),
        )
        row[0].set_ylabel(f"{lighting}, {renderer}", size=13)
        for axes, (title, image, style) in zip(row, panels(session, 0), strict=True):
            axes.imshow(image, **style)
            axes.set(xticks=[], yticks=[], title=title if axes.get_subplotspec().is_first_row() else "")
figure.suptitle(
    "Simulated, at half resolution. Exposures are shown with a gamma of 2; white in depth is no reading.", size=14
)
figure.savefig(sys.argv[1], dpi=100, pil_kwargs={"quality": 85})
