"""The `graphstore` command: parse arguments, call the library, print.

No module here imports NumPy, PyArrow, SQLAlchemy or Rich at its top, so that help starts at once.
"""

from collections.abc import Sequence

__all__ = ["main"]

_INTERRUPTED = 130


def main(args: Sequence[str] | None = None) -> int:
    """Run a command, by default the one in `sys.argv`, and return its exit status."""
    try:
        # Imported here so that a Ctrl-C during start-up is as quiet as a later one.
        from graphstore.cli.app import run

        return run(args)
    except KeyboardInterrupt:
        return _INTERRUPTED
