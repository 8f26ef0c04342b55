"""Parquet edge tables."""

import pyarrow as pa
import pyarrow.parquet as pq

from graphstore.formats.columnar import read_sheet
from graphstore.formats.exporting import Export, spelled_batches, spelled_schema
from graphstore.formats.files import Source
from graphstore.formats.limits import check_memory
from graphstore.formats.sheet import Request, Sheet


def read(source: Source, request: Request) -> Sheet:
    def parse(content: pa.Buffer) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(content))
        # A few bytes can declare any number of equal rows.
        check_memory(4 * file.metadata.num_rows * file.metadata.num_columns, source.label)
        return file.read()

    return read_sheet(source, request, "Parquet", parse)


def write(export: Export, sink: pa.NativeFile) -> None:
    table = export.table()
    with pq.ParquetWriter(sink, spelled_schema(table, export.keys), compression="zstd") as writer:
        for batch in spelled_batches(table, export.keys):
            writer.write_batch(batch)
