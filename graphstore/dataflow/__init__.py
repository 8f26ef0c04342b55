"""Operator graphs: ports, nested scopes, ref relations, partitions and runnable cuts."""

from graphstore.dataflow.dataflow import Dataflow
from graphstore.dataflow.extraction import extract
from graphstore.dataflow.ops import Body, Op, Port
from graphstore.dataflow.outliner import outline
from graphstore.dataflow.partitioner import partition
from graphstore.dataflow.relations import RefRelations

__all__ = ["Body", "Dataflow", "Op", "Port", "RefRelations", "extract", "outline", "partition"]
