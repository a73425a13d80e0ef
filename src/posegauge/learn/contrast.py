"""Take brightness and contrast out of the networks' input, in training and in use alike."""

import torch
from torch import Tensor

_SURROUND_PX = 33


def standardised(images: Tensor, kind: str, *, locally: bool = False) -> Tensor:
    """Of (count, channels, rows, columns), by each whole image or by each pixel's surroundings."""
    count = 1 if kind == "polarization" else 3

    def mean(values: Tensor) -> Tensor:
        flat = values.mean(dim=1, keepdim=True)
        return _running_mean(_running_mean(flat).mT).mT if locally else flat.mean(dim=(2, 3), keepdim=True)

    light = images[:, :count].clamp(min=0).sqrt()
    level = mean(light)
    spread = mean((light - level).square()).clamp(min=0).sqrt()
    return torch.cat([(light - level) / (spread + 0.05 * level + 1e-4), 4 * images[:, count:]], dim=1)


def _running_mean(values: Tensor) -> Tensor:
    """Along the rows, which are mirrored at their ends."""
    last, reach = values.shape[-1] - 1, _SURROUND_PX // 2
    places = torch.arange(-reach - 1, last + reach + 1, device=values.device).abs()
    sums = values[..., (last - (last - places).abs()).clamp(min=0)].cumsum(dim=-1)
    return (sums[..., _SURROUND_PX:] - sums[..., :-_SURROUND_PX]) / _SURROUND_PX
