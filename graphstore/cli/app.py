"""The commands, gathered into one program."""

from collections.abc import Sequence
from typing import Annotated

import typer

import graphstore as gs
from graphstore.cli import history, inout, order, parts, reach
from graphstore.cli.output import tolerate_any_encoding
from graphstore.cli.parsing import Program

app = typer.Typer(cls=Program, add_completion=False, rich_markup_mode=None, no_args_is_help=True)
for _module in (inout, order, reach, parts, history):
    app.registered_commands += _module.group.commands


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"graphstore {gs.__version__}")
        raise typer.Exit


@app.callback(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="graphstore import deps.csv\ngraphstore toposort deps\ngraphstore toposort --help",
)
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", is_eager=True, callback=_show_version),
    ] = False,
) -> None:
    """Keep directed graphs in a folder, with every version, and query them.

    Exit 0: done. Exit 1: the answer is bad news, such as a cycle. Exit 2: the command could not
    run.
    """


def run(args: Sequence[str] | None) -> int:
    """Run one command and return its exit status."""
    tolerate_any_encoding()
    try:
        typer.main.get_command(app).main(args, prog_name="graphstore")
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
