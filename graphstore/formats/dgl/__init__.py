"""The files of DGL's `save_graphs`, read without DGL or torch."""

from graphstore.formats.dgl.assembly import assemble, labels_of, note_labels
from graphstore.formats.dgl.layout import open_archive
from graphstore.formats.files import Source
from graphstore.formats.sheet import Request, Several
from graphstore.graph import Graph


def read(source: Source, request: Request) -> Several:
    archive = open_archive(source)
    note_labels(archive)

    def load(index: int) -> Graph:
        labels = labels_of(archive, index)
        return assemble(archive.graph(index), archive.budget, {"labels": labels} if labels else {})

    return Several(len(archive), load)
