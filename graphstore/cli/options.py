"""The arguments and options that commands share, and the values that they turn into."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

import graphstore as gs
from graphstore.cli.command import (
    Completer,
    Decorator,
    argument,
    choices,
    integer,
    option,
    option_set,
)
from graphstore.cli.lookup import (
    Lookup,
    StoreOption,
    complete_graphs,
    complete_names,
    flag_of,
    node_name,
)
from graphstore.cli.output import print_saved, print_written
from graphstore.errors import InputError
from graphstore.system.reporting import quoted

if TYPE_CHECKING:
    from graphstore.kernels.arrays import Ids

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        7 * 86400: "w week weeks",
        365 * 86400: "y year years",
    }.items()
    for spelling in spellings.split()
}
_TERM = r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+) ?"


def formats(*, to_write: bool) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[CompletionItem]:
        from graphstore.formats.registry import FORMATS

        names = [f.name for f in FORMATS if f.is_writable or not to_write]
        return choices(*names)(ctx, param, start)

    return complete


graph = argument(
    "graph",
    "GRAPH",
    help="A stored graph, as name or name@version, or a file.",
    shell_complete=complete_graphs,
)
seeds = argument("seeds", "NODE...", help="Names of nodes or values.")
pattern = argument(
    "pattern",
    "[PATTERN]",
    help="Only names that match, with * and ?.",
    shell_complete=complete_names,
)
deleted = option("--deleted", help="Also what is deleted but not yet collected.")
boundary = option("--boundary", help="In a model, list the inputs, constants and outputs too.")
message = option(
    "--message", "-m", metavar="TEXT", default="", help="A remark to keep with the version."
)
external_data = option(
    "--external-data/--no-external-data",
    default=None,
    help="Put a model's weights in a file beside it, or inside it.",
)


def groups(purpose: str, *, required: bool = False) -> Decorator:
    """`--group A,B`, as the parameter `groups`: a list of names for each time that it is given."""
    return option(
        "--group",
        "groups",
        metavar="A,B",
        multiple=True,
        required=required,
        callback=lambda ctx, _, texts: [] if ctx.resilient_parsing else [*map(parse_group, texts)],
        help=f'{purpose} Quote a comma as in CSV: "a,b",c.',
    )


def partitioning(purpose: str, *, required: bool = False) -> Decorator:
    """`--supported` and what goes with it, as `partitioning`: the keywords for `gs.partition`.

    There are none if `--supported` is not given.
    """
    return option_set(
        "partitioning",
        _partition_keywords,
        option("--supported", metavar="EXPR", required=required, help=purpose),
        option("--connected", help="Split each group into its connected pieces."),
        option(
            "--min-size", metavar="N", type=integer(least=0), help="Drop groups of fewer nodes."
        ),
    )


def _partition_keywords(**given: Any) -> dict[str, Any]:
    if given and "supported" not in given:
        raise InputError(
            f"{flag_of(next(iter(given)))} goes with --supported\n"
            "Add --supported EXPR, or leave it out."
        )
    return given


_STORE = option("--store", metavar="DIR", help="The store; else $GRAPHSTORE_PATH, else ./graphs.")
store = option_set("where", StoreOption, _STORE)

read_option = partial(option, heading="Reading a file")
LOOKUP = [
    _STORE,
    read_option("--source", metavar="COLUMN", help="Where edges start: name or position."),
    read_option("--target", metavar="COLUMN", help="Where edges end: name or position."),
    read_option("--header/--no-header", help="Whether the first row names the columns."),
    read_option(
        "--separator",
        metavar="CHAR",
        help="What stands between the cells.",
        shell_complete=choices("comma", "semicolon", "tab", "pipe", "space"),
    ),
    read_option("--encoding", metavar="NAME", help="The text encoding, such as latin-1."),
    read_option(
        "--undirected",
        metavar="both|as-written",
        help="What an undirected edge becomes.",
        shell_complete=choices("both", "as-written"),
    ),
    read_option("--name-from", metavar="ATTRIBUTE", help="Name the nodes by this."),
    read_option("--index", metavar="N", type=integer(), help="One graph of a file of several."),
]
filter_option = partial(option, heading="Filters, in this order (see select --help)")
FILTERS = [
    filter_option(
        "--only-edges",
        metavar="EXPR",
        multiple=True,
        help="Keep these edges, such as kind != 'dev'.",
    ),
    filter_option(
        "--only-nodes",
        metavar="EXPR",
        multiple=True,
        help="Keep these nodes, such as glob('lib*').",
    ),
    filter_option(
        "--collapse", metavar="COLUMN", multiple=True, help="Make one node of those with one value."
    ),
    filter_option("--reduce", help="Drop the edges that longer paths make needless."),
]
lookup = option_set("lookup", Lookup, *FILTERS, *LOOKUP)

WRITE = [
    option(
        "--format",
        metavar="NAME",
        help="The format, if the extension does not tell.",
        shell_complete=formats(to_write=True),
    ),
    option("--nodes", metavar="FILE", help="Also write the nodes and their attributes here."),
    option("--guard-formulas", help="Keep a spreadsheet from running cells as formulas."),
]
DESTINATION = [
    option("--output", "-o", metavar="FILE", help="Write it here; - is stdout."),
    option(
        "--save",
        metavar="NAME",
        help="Save it in the store under this name.",
        shell_complete=complete_names,
    ),
    message,
    *WRITE,
]


class Destination:
    """`--output FILE` or `--save NAME`, with the options that go with each."""

    def __init__(
        self,
        output: str | None = None,
        save: str | None = None,
        message: str = "",
        **write_options: Any,
    ) -> None:
        self.output, self.save, self.message = output, save, message
        self.write_options = write_options

    def check(self, what: str, where: StoreOption) -> None:
        """Refuse options that do not go together, before the work of making `what`."""
        if (self.output is None) == (self.save is None):
            raise InputError(
                f"{what} needs exactly one place to go\nGive either --output FILE or --save NAME."
            )
        if self.save is None:
            if self.message:
                raise InputError("--message goes with --save, not with --output\nLeave it out.")
        elif self.write_options:
            flag = flag_of(next(iter(self.write_options)))
            raise InputError(f"{flag} goes with --output, not with --save\nLeave it out.")
        else:
            from graphstore.store.save import check_destination

            check_destination(where.folder, self.save)

    def put(self, g: gs.Graph, where: StoreOption, as_json: bool) -> None:
        if self.save is not None:
            print_saved([gs.Store(where.folder).save(self.save, g, self.message)], as_json)
        elif self.output is not None:
            write_graph(g, self.output, as_json, **self.write_options)


def write_graph(g: gs.Graph, file: str, as_json: bool, **options: Any) -> None:
    """Write `g` to `file` and say so, unless stdout is taken up by the graph itself."""
    to_stdout = "-" in (file, options.get("nodes"))
    if to_stdout and as_json:
        raise InputError("--json and the graph cannot both go to stdout\nName a file instead of -.")
    gs.write(g, file, **options)
    if not to_stdout:
        print_written(file, g, as_json)


def parse_group(text: str) -> list[str]:
    """The names in one --group, which is a row of CSV.

    >>> parse_group('"a,b",c')
    ['a,b', 'c']
    """
    advice = 'Write names with commas between them, and quote one as in CSV if need be: "a,b",c.'
    try:
        names = next(csv.reader([text], strict=True))
    except csv.Error:
        raise InputError(f"cannot split --group {quoted(text)} into names\n{advice}") from None
    if not names:
        raise InputError(f"--group is empty\n{advice}")
    return names


def group_ids(g: gs.Graph, groups: Iterable[Iterable[str]]) -> list[Ids]:
    return [g.ids_of([node_name(g, name) for name in names]) for names in groups]


def parse_metadata(pairs: Iterable[str], flag: str) -> dict[str, Any]:
    """`KEY=VALUE` gives text, so that a commit called 12e4567 is not read as a number.

    >>> parse_metadata(["build=007", "passed:=true"], "--metadata")
    {'build': '007', 'passed': True}
    """
    metadata: dict[str, Any] = {}
    for pair in pairs:
        left, equals, text = pair.partition("=")
        key = left.removesuffix(":")
        if not key or not equals:
            raise InputError(f"{flag} is {quoted(pair)}\nWrite it as KEY=VALUE, like branch=main.")
        if key in metadata:
            raise InputError(f"{flag} gives {quoted(key)} twice\nGive each key one value.")
        try:
            metadata[key] = text if key == left else json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(
                f"{flag} is {quoted(pair)}, and what follows := is not JSON\n"
                "Write KEY=VALUE for text."
            ) from None
    return metadata


def parse_duration(text: str, flag: str) -> timedelta:
    """There is no unit `m`: to take months for minutes would cost somebody their history.

    >>> print(parse_duration("1d12h", "--grace"))
    1 day, 12:00:00
    """
    words = text.strip().lower()
    if words == "0":
        return timedelta(0)
    terms = re.findall(_TERM, words) if re.fullmatch(f"(?:{_TERM})+", words) else []
    if not terms or any(unit not in _SECONDS for _, unit in terms):
        raise InputError(
            f"{flag} is {quoted(text)}, which is not a length of time\n"
            "Write 0, or a number with its unit: 90s, 15min, 12h, 30d, 2w or 1y."
        )
    try:
        return timedelta(seconds=sum(float(count) * _SECONDS[unit] for count, unit in terms))
    except OverflowError:
        return timedelta.max
