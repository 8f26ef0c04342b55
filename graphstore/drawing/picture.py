"""`draw`, and the `Drawing` that it gives."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

from graphstore.drawing.graphviz import render
from graphstore.drawing.scene import compose
from graphstore.drawing.style import dot_text
from graphstore.drawing.view import as_graph, choose_view
from graphstore.errors import InputError, MissingPackageError
from graphstore.formats.base.source import STANDARD_STREAM, PathLike, path_text, replacing
from graphstore.graph import Graph
from graphstore.graph.arguments import one_of
from graphstore.graph.once import once
from graphstore.graph.resolve import NodesLike
from graphstore.pickles import stable
from graphstore.query import Path, Subgraph
from graphstore.system.reporting import counted, quoted, warn

_FORMATS = {".svg": "svg", ".png": "png", ".dot": "dot", ".gv": "dot"}


@stable
@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture, which shows inline in a notebook. `dot` is its DOT text.

    `num_nodes` and `num_edges` count what it shows.
    """

    dot: str
    num_nodes: int
    num_edges: int

    def svg(self) -> str:
        """The picture as SVG. It needs Graphviz."""
        return self._svg

    def png(self) -> bytes:
        """The picture as PNG. It needs Graphviz."""
        return render(self.dot, "png")

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write the picture as "svg", "png" or "dot", by default as the extension says."""
        path = path_text(path)
        format = picture_format(path, format)
        text = self._svg if format == "svg" else self.dot
        data = self.png() if format == "png" else text.encode()
        with replacing(path) as file:
            file.write(data)

    @once
    def _svg(self) -> str:
        return render(self.dot, "svg").decode()

    def _repr_svg_(self) -> str | None:
        try:
            return self._svg
        except MissingPackageError as error:
            warn(str(error))
            return None

    def __repr__(self) -> str:
        return f"<Drawing: {counted(self.num_nodes, 'node')}, {counted(self.num_edges, 'edge')}>"


def draw(
    g: Graph | Subgraph,
    path: PathLike | None = None,
    *,
    highlight: NodesLike | Path | Subgraph | None = None,
    only: NodesLike | Path | Subgraph | None = None,
    groups: Iterable[NodesLike] | None = None,
    cycles: bool = False,
    scope: str | None = None,
    constants: bool = False,
    format: str | None = None,
) -> Drawing:
    """A picture of up to 500 nodes, with its cycles and the edges to cut marked.

    It is also written to `path`, if given: SVG or PNG through Graphviz, or DOT text without.

    - `highlight`: nodes to pick out, or a `Path` or `Subgraph` of `g` with its edges.
    - `only`: show just these nodes, or those of a `Path` or `Subgraph`, and the edges among them.
    - `groups`: lists of nodes, as from `partition`, to colour and number. Bodies go with their
      operator.
    - `cycles`: show just the nodes and edges that lie on a cycle.
    - `scope`: show just this body of a model, and those within it.
    - `constants`: show a model's constants too.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "db", "log"], ["db", "log", "db"])
    >>> gs.draw(g, highlight="app"), gs.draw(g, cycles=True)
    (<Drawing: 3 nodes, 3 edges>, <Drawing: 2 nodes, 2 edges>)
    """
    if path is not None:
        format = picture_format(path, format)
    elif format is not None:
        raise InputError(
            "format is given without a path\nUse the drawing's .dot, .svg() or .png()."
        )
    scene = compose(choose_view(as_graph(g), highlight, only, cycles, scope, constants, groups))
    drawing = Drawing(dot_text(scene), len(scene.nodes), sum(a.edges for a in scene.arrows))
    if path is not None:
        drawing.save(path, format)
    return drawing


def picture_format(path: PathLike, format: str | None) -> str:
    """The format that is named, else that of the extension. Standard output gets DOT text."""
    path = path_text(path)
    if format is not None:
        return one_of(format, "format", ("svg", "png", "dot"))
    if path == STANDARD_STREAM:
        return "dot"
    extension = os.path.splitext(path)[1].lower()  # noqa: PTH122 (`Path` here is a walk)
    if extension not in _FORMATS:
        raise InputError(
            f"the name {quoted(path)} does not tell what kind of picture to write\n"
            "End it in .svg, .png or .dot, or give format= (--format)."
        )
    return _FORMATS[extension]
