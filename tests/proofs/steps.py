"""The steps of an operation, found by intercepting its file-system calls and SQL statements."""

import io
import os
import sqlite3
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import unquote, urlsplit


class Step(NamedTuple):
    """`detail` is the target of a rename, or the text of a statement."""

    call: str
    path: Path
    detail: Path | str | None = None


class _Interceptor:
    def __init__(self, before):
        self._before = before
        self._paths = {}

    def _path(self, file, dir_fd=None):
        if isinstance(file, int):
            return self._paths[file]
        return self._paths[dir_fd] / file if dir_fd else Path(file)

    def call(self, real, file, *arguments, **options):
        self._before(Step(real.__name__, self._path(file, options.get("dir_fd"))))
        return real(file, *arguments, **options)

    def rename(self, real, source, target):
        self._before(Step("rename", Path(source), Path(target)))
        return real(source, target)

    def open_descriptor(self, real, file, flags, *arguments, **options):
        path = self._path(file, options.get("dir_fd"))
        if flags & os.O_CREAT:
            self._before(Step("create", path))
        descriptor = real(file, flags, *arguments, **options)
        self._paths[descriptor] = path
        return descriptor

    def open_file(self, real, file, mode="r", *arguments, **options):
        if mode.startswith("r"):
            return real(file, mode, *arguments, **options)
        before = self._before

        class Watched(io.FileIO):
            def write(self, data):
                before(Step("write", Path(file)))
                return super().write(data)

        before(Step("create", Path(file)))
        raw = Watched(file, mode)
        self._paths[raw.fileno()] = Path(file)
        return io.BufferedWriter(raw)

    def connect(self, real, uri, /, **options):
        connection, path = real(uri, **options), Path(unquote(urlsplit(uri).path))
        connection.set_trace_callback(lambda text: self._before(Step("sql", path, text.strip())))
        return connection


@contextmanager
def intercepted(before):
    """Call `before(step)` ahead of each step. SQLite ignores what it raises for a statement."""
    watch = _Interceptor(before)
    plain = ("chmod", "fchmod", "fsync", "link", "mkdir", "rmdir", "unlink")
    wrappers = dict.fromkeys(plain, watch.call) | {"open": watch.open_descriptor}
    wrappers |= dict.fromkeys(("rename", "replace"), watch.rename)
    replaced = {name: partial(wrap, getattr(os, name)) for name, wrap in wrappers.items()}
    with (
        # One thread, so that a step has the same number in every run.
        mock.patch.dict(os.environ, GRAPHSTORE_THREADS="1"),
        mock.patch.multiple(os, **replaced),
        mock.patch.object(io, "open", partial(watch.open_file, io.open)),
        mock.patch.object(sqlite3, "connect", partial(watch.connect, sqlite3.connect)),
    ):
        yield
