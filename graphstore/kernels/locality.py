"""What a sample of ids says about them all. It chooses a method, never a result."""

import numpy as np

from graphstore.kernels.arrays import Ids

_SAMPLES = 256
_NEAR = 1 << 12


def mostly_near(ids: Ids, others: Ids) -> bool:
    """Whether, in a sample, three in four of `ids` lie close to their counterpart in `others`."""
    # An odd step, so that the sample sees both of two kinds of edge that take turns.
    step = len(ids) // _SAMPLES | 1
    gaps = np.abs(ids[::step] - others[::step])
    return bool(4 * np.count_nonzero(gaps > _NEAR) <= len(gaps))


def seem_sorted(ids: Ids) -> bool:
    """Whether a sample of `ids` ascends. It has the last one, where a stray is likeliest."""
    backwards = ids[:: -1 - len(ids) // _SAMPLES]
    return bool((backwards[1:] <= backwards[:-1]).all())
