"""A scene as DOT text.

The colours are Okabe and Ito's, which colour-blind readers can tell apart, and each mark also
differs in the weight or the dashes of its line. Groups are filled from Paul Tol's light scheme,
which is made for those readers and for dark text, and their nodes also carry their number.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from graphstore.drawing.groups import NO_GROUP
from graphstore.drawing.labels import numbered, short_names, short_paths
from graphstore.drawing.scene import Arrow, Node, Scene
from graphstore.formats.dot.strings import quote, quote_label
from graphstore.system.reporting import counted

Style = Mapping[str, str]

_INK, _FAINT, _LINE = "#1F2933", "#616E7C", "#9AA5B1"
_BLUE, _ORANGE, _VERMILION = "#0072B2", "#E69F00", "#D55E00"
_FONT = "Helvetica,Arial,sans-serif"

_GRAPH = {"fontname": _FONT, "fontsize": "10", "fontcolor": _FAINT, "bgcolor": "white"}
_GRAPH |= {"pad": "0.2", "nodesep": "0.2", "labeljust": "l", "outputorder": "edgesfirst"}
_PLAIN_LAYOUT = {"rankdir": "LR", "ranksep": "0.5", "pack": "12"}
_MODEL_LAYOUT = {"rankdir": "TB", "ranksep": "0.3"}
# With this many more arrows than nodes, the search for the best layout can take minutes.
_MANY_ARROWS = 200
_FAST_LAYOUT = {"nslimit": "1", "nslimit1": "1", "mclimit": "0.3", "splines": "line"}

_NODE = {"shape": "box", "style": "rounded,filled", "height": "0.3", "width": "0.4"}
_NODE |= {"fontname": _FONT, "fontsize": "11", "fontcolor": _INK, "margin": "0.12,0.05"}
_NODE |= {"color": _LINE, "fillcolor": "#F5F7FA"}
_OPERATOR = {"fillcolor": "white", "color": _FAINT}
_BOUNDARY = {"shape": "ellipse", "margin": "0.04,0.02", "fontsize": "10"}
_BOUNDARY |= {"fillcolor": "#E0F3EC", "color": "#009E73"}
_CONSTANT = {"style": "filled", "fontsize": "10", "fontcolor": _FAINT}
_CYCLE_NODE = {"color": _ORANGE, "fillcolor": "#FDF0D5", "penwidth": "1.5"}
_HIGHLIGHTED_NODE = {"color": _BLUE, "fillcolor": "#D6EAF8", "penwidth": "2.2"}
_GROUP_FILLS = ("#99DDFF", "#EE8866", "#EEDD88", "#44BB99", "#FFAABB", "#77AADD", "#BBCC33")

_EDGE = {"color": _LINE, "arrowsize": "0.6"}
_EDGE |= {"fontname": _FONT, "fontsize": "9", "fontcolor": _FAINT}
_INDIRECT = {"style": "dotted", "color": _FAINT}
_CYCLE_EDGE = {"color": _ORANGE, "penwidth": "1.8"}
_CUT_EDGE = {"color": _VERMILION, "penwidth": "1.8", "style": "dashed"}
_HIGHLIGHTED_EDGE = {"color": _BLUE, "penwidth": "2.6"}

# For the kinds of a plain graph's edges, the commonest first. The marks above take over a line's
# colour and dashes, so the kinds differ in their arrowheads too.
_KIND_STYLES: list[tuple[str, Style]] = [
    ("──▶", {}),
    ("┈┈▷", {"style": "dotted", "arrowhead": "empty", "color": _FAINT}),
    ("──◆", {"arrowhead": "diamond", "color": "#009E73"}),
    ("──○", {"arrowhead": "odot", "color": "#CC79A7"}),
    ("──■", {"arrowhead": "box", "color": "#56B4E9"}),
]

_SCOPE = {"style": "rounded,filled", "color": "#B8C4D0", "margin": "10"}
_SCOPE_FILLS = ("#F1F5F9", "#E2E9F1")

# Graphviz copies an id into SVG with these half escaped, and keeps ids with % for itself.
_UNFIT_AS_ID = re.compile(r"^[#%]|[&\\]|.{1000}")


def dot_text(scene: Scene) -> str:
    """Its nodes and edges are the scene's and no others: the legend is the graph's label."""
    ids = [_node_id(node.name, number) for number, node in enumerate(scene.nodes)]
    on_cycle = {arrow.src for arrow in scene.arrows if arrow.on_cycle}
    statements = defaultdict(list)
    for number, (node, label) in enumerate(zip(scene.nodes, _node_labels(scene), strict=True)):
        style = _node_style(node, number in on_cycle)
        statements[node.scope].append(ids[number] + _attributes(style, label))
    layout = _MODEL_LAYOUT if scene.is_model else _PLAIN_LAYOUT
    fast = _FAST_LAYOUT if len(scene.arrows) - len(ids) > _MANY_ARROWS else {}
    kinds, words = _kinds(scene), short_names(arrow.kind for arrow in scene.arrows)
    edges = (_edge_attributes(arrow, scene, kinds, words[arrow.kind]) for arrow in scene.arrows)
    lines = [
        "graph" + _attributes(_GRAPH | layout | fast, _legend(scene, kinds, words)),
        "node" + _attributes(_NODE),
        "edge" + _attributes(_EDGE),
        *statements[""],
        *_boxes(scene.scopes, statements),
        *(f"{ids[a.src]} -> {ids[a.dst]}{e}" for a, e in zip(scene.arrows, edges, strict=True)),
    ]
    return "".join(['digraph "graph" {\n', *(f"  {line}\n" for line in lines), "}\n"])


def _node_id(name: str, number: int) -> str:
    """The name where it can be, since an SVG viewer shows the id under the pointer."""
    is_fit = name and name.isprintable() and not _UNFIT_AS_ID.search(name)
    return quote(name if is_fit else f"#{number}")


def _attributes(style: Style, label: str = "") -> str:
    pairs = [f"label={label}"] if label else []
    pairs += [f"{key}={quote(value)}" for key, value in style.items()]
    return f" [{', '.join(pairs)}]" if pairs else ""


def _node_style(node: Node, on_cycle: bool) -> Style:
    by_kind = {"op": _OPERATOR, "input": _BOUNDARY, "output": _BOUNDARY, "constant": _CONSTANT}
    style = by_kind.get(node.kind, {}) | (_CYCLE_NODE if on_cycle else {})
    style |= _HIGHLIGHTED_NODE if node.is_highlighted else {}
    if node.group != NO_GROUP:  # The other marks keep their outline.
        style |= {"fillcolor": _group_fill(node.group), "fontcolor": _INK}
    return style


def _group_fill(group: int) -> str:
    return _GROUP_FILLS[group % len(_GROUP_FILLS)]


def _kinds(scene: Scene) -> dict[str, tuple[str, Style]]:
    """The sign and the style of those that get one. The rest are named on their arrows."""
    counts = Counter(arrow.kind for arrow in scene.arrows if not scene.is_model)
    ranked = sorted(counts, key=lambda kind: (kind != "", -counts[kind], kind))
    return dict(zip(ranked, _KIND_STYLES, strict=False))


def _edge_attributes(
    arrow: Arrow, scene: Scene, kinds: Mapping[str, tuple[str, Style]], word: str
) -> str:
    style: Style = _INDIRECT if scene.is_model and arrow.kind != "data" else {}
    words = []
    if arrow.kind in kinds:
        style = kinds[arrow.kind][1]
    elif not scene.is_model:
        words.append(word)
    if arrow.on_cycle:
        head = {"arrowhead": style["arrowhead"]} if "arrowhead" in style else {}
        style = head | (_CUT_EDGE if arrow.is_cut else _CYCLE_EDGE)
    if arrow.is_highlighted:
        style = {**style, **_HIGHLIGHTED_EDGE}
    if arrow.edges > 1 and not scene.is_model:
        words.append(f"\N{MULTIPLICATION SIGN}{arrow.edges:,}")
    return _attributes(style, quote_label(" " + " ".join(words)) if words else "")


def _node_labels(scene: Scene) -> Iterator[str]:
    types = short_names(node.op for node in scene.nodes)
    if scene.is_model:
        names = short_paths({node.name: node.scope for node in scene.nodes})
    else:
        names = short_names(node.name for node in scene.nodes)
    tags = ["" if node.group == NO_GROUP else f" [{node.group}]" for node in scene.nodes]
    # An operator has its tag beside its type. Any other's may make it look like another name.
    texts = numbered(
        [
            names[n.name] + ("" if n.kind == "op" else t)
            for n, t in zip(scene.nodes, tags, strict=True)
        ]
    )
    for node, text, tag in zip(scene.nodes, texts, tags, strict=True):
        if node.kind == "op":
            detail = f'<FONT POINT-SIZE="8" COLOR="{_INK if tag else _FAINT}">{_html(text)}</FONT>'
            yield f"<<B>{_html(types[node.op] + tag)}</B><BR/>{detail}>"
        else:
            yield quote_label(text)


def _html(text: str) -> str:
    """Text for one line of an HTML-like label, where an empty element is a syntax error."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace("\\", "\\\\")
    return re.sub(r"[&<>\[\]]", lambda found: f"&#{ord(found[0])};", shown) or " "


def _boxes(scopes: Mapping[str, str], statements: Mapping[str, list[str]]) -> Iterator[str]:
    """A cluster for each scope, inside that of the scope round it."""
    opened, titles = [""], short_paths(scopes)
    # In this order, what lies within a scope comes straight after it.
    for number, path in enumerate(sorted(scopes, key=lambda path: path.split("/"))):
        while opened[-1] != scopes[path]:
            opened.pop()
            yield "  " * (len(opened) - 1) + "}"
        title = quote_label(titles[path])
        style = _SCOPE | {"fillcolor": _SCOPE_FILLS[(len(opened) - 1) % 2]}
        yield "  " * (len(opened) - 1) + f"subgraph cluster_{number} {{"
        for line in ["graph" + _attributes(style, title), *statements[path]]:
            yield "  " * len(opened) + line
        opened.append(path)
    yield from ("  " * depth + "}" for depth in reversed(range(len(opened) - 1)))


def _legend(
    scene: Scene, kinds_of_edges: Mapping[str, tuple[str, Style]], words: Mapping[str, str]
) -> str:
    """A key to the marks that the picture has, as an HTML-like label."""
    arrows, kinds = scene.arrows, {node.kind for node in scene.nodes}
    hidden = scene.hidden_constants
    is_indirect = scene.is_model and any(arrow.kind != "data" for arrow in arrows)
    first = min({node.group for node in scene.nodes} - {NO_GROUP}, default=NO_GROUP)
    keys = [
        (first != NO_GROUP, _group_fill(first), "■", _html(f"[{first}] is group {first}")),
        (any(node.is_highlighted for node in scene.nodes), _BLUE, "■", "highlighted"),
        (any(arrow.on_cycle for arrow in arrows), _ORANGE, "━━", "on a cycle"),
        (any(arrow.is_cut for arrow in arrows), _VERMILION, "╍╍", "cut these to leave no cycle"),
        (bool(kinds & {"input", "output"}), _BOUNDARY["color"], "●", "input or output"),
        (is_indirect, _FAINT, "····", "binding or control"),
        *(
            (bool(kind), style.get("color", _LINE), sign, _html(words[kind]))
            for kind, (sign, style) in kinds_of_edges.items()
        ),
        (hidden > 0, "", "", f"{counted(hidden, 'constant')} hidden"),
        (not scene.nodes, "", "", "no nodes"),
    ]
    cells = [
        f'<TD><FONT COLOR="{colour}">{sign}</FONT> {text}</TD>' if sign else f"<TD>{text}</TD>"
        for applies, colour, sign, text in keys
        if applies
    ]
    table = f'<TABLE BORDER="0" CELLPADDING="6"><TR>{"".join(cells)}</TR></TABLE>'
    return f"<{table}>" if cells else ""
