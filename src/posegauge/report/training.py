"""The loss curves of a training."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure


def curves_png(curves: Mapping[str, Sequence[Mapping[str, float]]]) -> bytes:
    figure, file = Figure(figsize=(9, 3.4), layout="constrained"), io.BytesIO()
    for axes, (name, points) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for kind in ("training", "validation"):
            axes.plot([point["step"] for point in points], [point[kind] for point in points], marker=".", label=kind)
        axes.set(title=name, xlabel="Step", ylabel="Loss", ylim=(0, None))
        axes.legend()
    figure.savefig(file, format="png")
    return file.getvalue()
