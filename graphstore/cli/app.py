"""The commands as one program, and how it ends: with one message and an exit status."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib import import_module

import click
from click.shell_completion import BashComplete, add_completion_class

import graphstore as gs
from graphstore.cli.command import Section, complete_folders, write_examples, write_section
from graphstore.cli.output import BadNews, flush_results, prepare_streams, say
from graphstore.cli.progress import TerminalProgress
from graphstore.errors import GraphStoreError, GraphStoreWarning
from graphstore.system.memory import limits
from graphstore.system.reporting import logger, quoted, showing_progress

BAD_NEWS = 1
COULD_NOT_RUN = 2
PIPE_CLOSED = 141  # What a shell reports for a program that SIGPIPE ended.

# The files of commands/ in the order of the help, so that a command imports only its own.
COMMANDS = {
    "inout": "import export list info",
    "questions": "select find check",
    "order": "toposort cycles components",
    "reach": "descendants ancestors tree impact",
    "paths": "why critical-path",
    "parts": "subgraph draw",
    "models": "partition extract refs fuse",
    "history": "log diff edit tag untag rename delete undelete",
    "remotes": "push pull",
    "upkeep": "verify recover gc prune compact backup pack unpack migrate",
}


def sections(files: Iterable[str]) -> list[Section]:
    return [import_module(f"graphstore.cli.commands.{file}").section for file in files]


class Program(click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For a wrong name all are added, among which Click looks for what was meant.
        self._add([file for file in COMMANDS if cmd_name in COMMANDS[file].split()] or COMMANDS)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add(COMMANDS)
        return super().list_commands(ctx)

    def _add(self, files: Iterable[str]) -> None:
        self.commands.update({c.name or "": c for each in sections(files) for c in each.commands})

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let the options that every command has come before the command's name too."""
        at = 0
        while at < len(args) and args[at].partition("=")[0] in ("--store", "--json"):
            at += 2 if args[at] == "--store" else 1
        if at and at >= len(args) and not ctx.resilient_parsing:
            ctx.fail("Missing command.")
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]])

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Completion has to know those options before there is a command to hand them to."""
        early = [
            click.Option(["--store"], shell_complete=complete_folders),
            click.Option(["--json"], is_flag=True),
        ]
        return [*super().get_params(ctx), *(early if ctx.resilient_parsing else [])]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in sections(COMMANDS):
            rows = [(f"{c.name:12}", (c.help or "").partition("\n")[0]) for c in section.commands]
            write_section(formatter, section.heading, rows)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_examples(formatter, self.epilog)


@click.group(
    cls=Program,
    no_args_is_help=False,  # `run` asks for the help itself, which then is no error.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="graphstore import deps.csv\ngraphstore toposort deps\ngraphstore toposort --help",
)
@click.version_option(gs.__version__, message="graphstore %(version)s", help="Show the version.")
def program() -> None:
    """Keep directed graphs in a folder, with every version, and query them.

    Exit 0: done. Exit 1: the answer is bad news, such as a cycle. Exit 2: the command could not
    run.
    """


class WholeWordBash(BashComplete):
    """Bash splits `name@3` and `--store=DIR` into three words. This joins them again for Click."""

    source_template = (
        BashComplete.source_template
        + """
%(complete_func)s_whole_words() {
    local rest=" ${COMP_LINE:0:COMP_POINT}" words=() word
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        if [[ $rest == [[:space:]]* ]]; then words+=("$word"); else words[-1]+=$word; fi
        rest=${rest#*"$word"}
    done
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$((${#words[@]} - 1))
    %(complete_func)s "$1"
    # Bash replaces only $2, the end of the word.
    local kept=${words[-1]%%"$2"}
    COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}
complete -o nosort -F %(complete_func)s_whole_words %(prog_name)s
"""
    )


def run(args: Sequence[str] | None) -> int:
    """Run one command and return its exit status."""
    prepare_streams()
    try:
        try:
            return _dispatch(list(sys.argv[1:] if args is None else args) or ["--help"])
        finally:
            flush_results()
    except BrokenPipeError:
        return PIPE_CLOSED
    except BadNews as news:
        say(str(news))
        return BAD_NEWS
    except Exception as error:  # Left to Python, it would exit with 1, which reads as an answer.
        say(_explain(error))
        return COULD_NOT_RUN


def _dispatch(words: list[str]) -> int:
    display = showing_progress(TerminalProgress()) if sys.stderr.isatty() else nullcontext()
    try:
        if os.environ.get("_GRAPHSTORE_COMPLETE"):
            add_completion_class(WholeWordBash)
            program.main([], prog_name="graphstore")
        # Not `program.main`, which has its own answers to Ctrl-C and to a closed pipe.
        with _showing_notes(), display, program.make_context("graphstore", words) as ctx:
            program.invoke(ctx)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _explain(error: Exception) -> str:
    match error:
        case click.UsageError():
            command = error.ctx.command_path if error.ctx else "graphstore"
            return f"{error.format_message()}\nSee how it is used with: {command} --help"
        case GraphStoreError():
            return str(error)
        case OSError():
            subject = f"cannot use {quoted(error.filename)}" if error.filename else "cannot go on"
            return f"{subject}: {error.strerror or error}"
        case MemoryError():
            return f"out of memory\nFree some, or use a larger machine. This ran under {limits()}."
        case ImportError() if "failed to map segment" in str(error):
            return f"cannot load a library under {limits()}\nRaise the limit on memory."
    from graphstore.system.threads import is_thread_failure, no_threads

    if is_thread_failure(error):
        return str(no_threads())
    if sys.flags.dev_mode:
        raise error
    return (
        f"graphstore has a bug: {quoted(error)}\n"
        "Run it again with PYTHONDEVMODE=1 set for a traceback to report."
    )


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        flush_results()  # So that a note follows the results that it sums up.
        say(record.getMessage())


@contextmanager
def _showing_notes() -> Iterator[None]:
    handler, level = _NoteHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="always", category=GraphStoreWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
