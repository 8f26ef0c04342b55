"""Graphs to and from other libraries' objects. Each library is imported on use."""

from graphstore.interop.fx import from_fx
from graphstore.interop.networkx import from_networkx, to_networkx
from graphstore.interop.pyg import pyg_sampler, to_pyg
from graphstore.interop.scipy import from_scipy, to_scipy
from graphstore.interop.torch import from_torch, to_torch

__all__ = [
    "from_fx",
    "from_networkx",
    "from_scipy",
    "from_torch",
    "pyg_sampler",
    "to_networkx",
    "to_pyg",
    "to_scipy",
    "to_torch",
]
