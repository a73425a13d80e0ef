"""Rows that share a key, found without sorting them."""

import numpy as np

from posegauge.compiled import kernel
from posegauge.geometry.poses import Indices

# The golden ratio in 64 bits, which scatters neighbouring keys (Knuth's multiplicative hash).
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def ranks_and_sizes(keys: Indices) -> tuple[Indices, Indices]:
    """For each row, how many earlier ones have its key, and how many have it in all."""
    bits = int(np.log2(len(keys) + 1)) + 2
    owners, counts = np.empty(1 << bits, np.intp), np.zeros(1 << bits, np.int32)
    ranks, slots = np.empty(len(keys), np.intp), np.empty(len(keys), np.intp)
    for row, key in enumerate(keys):
        slot = np.intp(np.uint64(key) * _SCATTER >> np.uint64(64 - bits))
        while counts[slot] and owners[slot] != key:
            slot = (slot + 1) & (len(counts) - 1)
        owners[slot], ranks[row], slots[row] = key, counts[slot], slot
        counts[slot] += 1
    return ranks, counts[slots].astype(np.intp)


def first_of_each(keys: Indices) -> Indices:
    """The first row with each key, in the order of the keys."""
    firsts = np.flatnonzero(ranks_and_sizes(keys)[0] == 0)
    return firsts[np.argsort(keys[firsts])]
