"""The readers and checks name command-line options in their remedies, where a study has keys."""

import re

_DATASET = ("split", "depth-scale", "calibration", "robot", "robot-format", "hand-eye", "camera-on-robot", "truth")
_KEYS = {f"--{name}": f"dataset.{name.replace('-', '_')}" for name in (*_DATASET, "units", "expect")} | {
    "--grasp": "requirement.grasp",
    "--parts": "parts.path",
    "--part-units": "parts.units",
    "--sensors": "grid.cameras",
    "--weights": "train.weights",
    "--distance-mm": "train.distance_mm",
    "--input": "train.input",
}
_ON_READING = re.compile(r"--(angles|quaternion|invert|frame-offset|.*-format)")


def with_keys(remedy: str) -> str:
    options = list(dict.fromkeys(re.findall(r"(?<!\S)--[a-z-]+", remedy)))
    hints = [f"{option} is the key {_KEYS[option]}" for option in options if option in _KEYS]
    if lacking := [option for option in options if option not in _KEYS and _ON_READING.fullmatch(option)]:
        hints.append(f"there is no {' or '.join(lacking)}, so correct the file")
    return f"{remedy}. In a study, {'; '.join(hints)}" if hints else remedy
