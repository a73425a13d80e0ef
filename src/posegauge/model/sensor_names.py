"""Which sensors a name stands for."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from posegauge.errors import InputError
from posegauge.model.poses import natural_order
from posegauge.parameters import parameter
from posegauge.wording import some_of


def select_sensors(names: Iterable[str], models: Mapping[str, str], refusal: Callable[[str], Exception]) -> list[str]:
    """By a sensor's name or its model's, in any case. `models` gives each sensor's model, and the order within one."""
    chosen = []
    for name in names:
        if not (found := [each for each, model in models.items() if name.lower() in (each.lower(), model.lower())]):
            raise refusal(name)
        chosen += found
    return list(dict.fromkeys(chosen))


def models_of(sensors: Sequence[str]) -> dict[str, str]:
    """Recorded sensors state no model, so basler-hr2 is taken for a basler-hr, unless a sensor has that very name."""
    stems = {name: re.sub(r"\d+$", "", name) for name in sensors}
    return {name: name if stem in sensors else stem for name, stem in stems.items()}


def choose_sensors(wanted: Iterable[str], present: Sequence[str], source: Path, option: str = "sensors") -> list[str]:
    """Among those of the data set at `source`. `option` is the parameter that named them."""
    remedy = f"Choose among {some_of(present, 16)}" if any(present) else f"Leave out {parameter(option)}"
    models = models_of(sorted(present, key=natural_order))
    return select_sensors(wanted, models, lambda name: InputError(source, f"there is no sensor `{name}`", remedy))
