"""Graphs to and from other libraries' objects. Each library is imported on use."""

from typing import TYPE_CHECKING

from graphstore.system.imports import export_on_use

if TYPE_CHECKING:
    from graphstore.interop.fx import from_fx as from_fx
    from graphstore.interop.networkx import from_networkx as from_networkx
    from graphstore.interop.networkx import to_networkx as to_networkx
    from graphstore.interop.pyg import pyg_sampler as pyg_sampler
    from graphstore.interop.pyg import to_pyg as to_pyg
    from graphstore.interop.scipy import from_scipy as from_scipy
    from graphstore.interop.scipy import to_scipy as to_scipy
    from graphstore.interop.torch import from_torch as from_torch
    from graphstore.interop.torch import to_torch as to_torch
else:
    __all__, __getattr__ = export_on_use(
        __name__,
        {
            "fx": "from_fx",
            "networkx": "from_networkx to_networkx",
            "pyg": "pyg_sampler to_pyg",
            "scipy": "from_scipy to_scipy",
            "torch": "from_torch to_torch",
        },
    )
