"""Operator graphs: ports, nested scopes, ref relations, partitions and runnable cuts."""

from typing import TYPE_CHECKING

from graphstore.system.imports import export_on_use

if TYPE_CHECKING:
    from graphstore.dataflow.dataflow import Dataflow as Dataflow
    from graphstore.dataflow.extraction import extract as extract
    from graphstore.dataflow.ops import Body as Body
    from graphstore.dataflow.ops import Op as Op
    from graphstore.dataflow.ops import Port as Port
    from graphstore.dataflow.outliner import outline as outline
    from graphstore.dataflow.partitioner import partition as partition
    from graphstore.dataflow.relations import RefRelations as RefRelations
else:
    __all__, __getattr__ = export_on_use(
        __name__,
        {
            "dataflow": "Dataflow",
            "extraction": "extract",
            "ops": "Body Op Port",
            "outliner": "outline",
            "partitioner": "partition",
            "relations": "RefRelations",
        },
    )
