"""Parquet edge tables."""

import pyarrow as pa
import pyarrow.parquet as pq

from graphstore.formats.columnar import read_sheet
from graphstore.formats.exporting import Export, spelled_batches, spelled_schema
from graphstore.formats.files import Source
from graphstore.formats.limits import check_memory
from graphstore.formats.sheet import Request, Sheet
from graphstore.reporting import note, quoted


def read(source: Source, request: Request) -> Sheet:
    def parse(content: pa.Buffer) -> pa.Table:
        file = pq.ParquetFile(pa.BufferReader(content))
        # A few bytes can declare any number of equal rows.
        check_memory(4 * file.metadata.num_rows * file.metadata.num_columns, source.label)
        return file.read()

    return read_sheet(source, request, "Parquet", parse)


def write(export: Export, sink: pa.NativeFile) -> None:
    table = export.table()
    for position in range(export.keys, table.num_columns):
        name, column = table.field(position).name, table.column(position)
        table = table.set_column(position, name, _storable(name, column))
    with pq.ParquetWriter(sink, spelled_schema(table, export.keys), compression="zstd") as writer:
        for batch in spelled_batches(table, export.keys):
            writer.write_batch(batch)


def _storable(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column, once a trial has shown that it reads back, with a note if as another type."""
    type = column.type
    if pa.types.is_dictionary(type) and pa.types.is_string_view(type.value_type):
        column = column.cast(pa.dictionary(type.index_type, pa.string(), type.ordered))
    pq.write_table(pa.table([column[:1]], [name]), trial := pa.BufferOutputStream())
    later = pq.ParquetFile(pa.BufferReader(trial.getvalue())).read().field(0).type
    if later != type:
        note(f"{quoted(name)} is {type} and will read back as {later}; Arrow (.arrow) keeps it")
    return column
