"""PyTorch's programs, as `torch.export` and `torch.fx` capture them, as a `Dataflow`."""

from graphstore.interop.fx.origin import origin_of
from graphstore.interop.fx.program import from_fx

__all__ = ["from_fx", "origin_of"]
