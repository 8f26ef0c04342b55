"""A dependency file's text as plain values, whose types are checked as a reader takes them.

The checks work on a whole column at a time, since a step of Python for each field of each
package would cost several times what parsing the JSON does.
"""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from itertools import repeat
from types import NoneType
from typing import Any, TypeVar

from graphstore.errors import InputError
from graphstore.formats.base.document import DEEPEST_NESTING, too_deep
from graphstore.formats.base.limits import Allowance
from graphstore.formats.base.source import Source, empty_file
from graphstore.formats.base.text import as_utf8
from graphstore.formats.dependencies.unread import MAKE_AN_SBOM
from graphstore.formats.options import ReadOptions
from graphstore.system.memory import check_memory
from graphstore.system.reporting import progress, quoted, reason

Record = dict[str, Any]
T = TypeVar("T")

_LEAST_GROWTH = 4  # the values take at least this many times the room of their text
_BLOCK = 256
# tomllib takes time and memory by the square of the number of parts in a dotted key.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = rf"\.(?:{_KEY_PART}\.){{{DEEPEST_NESTING}}}"
_NOUNS = {str: "text", dict: "a table", list: "a list", int: "a whole number", bool: "a boolean"}


class File:
    """`title` says what it should be, and `remedy` how to get a sound one."""

    def __init__(self, source: Source, options: ReadOptions, title: str, remedy: str) -> None:
        self.source, self.options, self.label = source, options, source.label
        self.title, self.remedy = title, remedy
        self.allowance = Allowance(self.label, len(source.data))

    def invalid(self, cause: str) -> InputError:
        return InputError(f"cannot read {self.label} as {self.title}: {cause}\n{self.remedy}")

    def unread_version(self, version: object, upgrade: str) -> InputError:
        return InputError(
            f"{self.label} is {self.title} of version {quoted(version)}, which graphstore does "
            f"not read\n{upgrade} {MAKE_AN_SBOM}"
        )

    def text(self) -> str:
        advice = "Read it on a machine with more memory."
        check_memory(_LEAST_GROWTH * len(self.source.data), self.label, advice)
        text = as_utf8(self.source, self.options.encoding).decode()
        if not text or text.isspace():
            raise empty_file(self.label)
        return text

    def parse(self, language: str) -> Record:
        """The top table of a file in "JSON" or "TOML"."""
        text = self.text()
        if language == "TOML" and re.search(_DEEP_KEY, text):
            raise too_deep(self.label)
        try:
            with progress(f"Parsing {self.label}"):
                document = json.loads(text) if language == "JSON" else tomllib.loads(text)
        except RecursionError:
            raise too_deep(self.label) from None
        except ValueError as error:
            raise self.bad_syntax(language, text, reason(error)) from None
        return self.each([document], dict, "the content")[0]

    def bad_syntax(self, language: str, text: str, problem: str) -> InputError:
        if (mark := text.find("\n<<<<<<< ")) >= 0:
            line = text.count("\n", 0, mark) + 2
            return self.invalid(f"line {line} begins a merge conflict that is not resolved")
        return self.invalid(f"it is not valid {language}: {problem}")

    def each(self, values: Iterable[Any], kind: type[T], what: str) -> list[T]:
        """The values, all of which must be of this type."""
        return self._checked(list(values), {kind}, kind, what)

    def column(self, records: Iterable[Record], key: str, kind: type[T]) -> list[T | None]:
        """Each record's value of this type, or None."""
        values = list(map(dict.get, records, repeat(key)))
        return self._checked(values, {kind, NoneType}, kind, quoted(key))

    def columns(self, records: list[Record], kinds: Mapping[str, type]) -> list[list[Any]]:
        """Several columns, taken block by block so that each record is fetched from memory once."""
        columns: list[list[Any]] = [[] for _ in kinds]
        for start in range(0, len(records), _BLOCK):
            block = records[start : start + _BLOCK]
            for column, (key, kind) in zip(columns, kinds.items(), strict=True):
                column += self.column(block, key, kind)
        return columns

    def required(self, records: list[Record], key: str) -> list[str]:
        """Each record's text, which none may lack."""
        values: list[Any] = self.column(records, key, str)
        if not all(values):
            record = next(record for record in records if not record.get(key))
            raise self.invalid(f"there is no {quoted(key)} in {_shown(record)}")
        return values

    def get(self, record: Record, key: str, kind: type[T]) -> T:
        """One value, which is empty if the record has none."""
        value = record.get(key)
        if type(value) is kind:
            return value
        return kind() if value is None else self.each([value], kind, quoted(key))[0]

    def records(self, record: Record, key: str) -> list[Record]:
        return self.each(self.get(record, key, list), dict, f"an item of {quoted(key)}")

    def _checked(self, values: list[Any], allowed: set[type], kind: type, what: str) -> list[Any]:
        if kind is not object and not allowed.issuperset(map(type, values)):
            stray = next(value for value in values if type(value) not in allowed)
            raise self.invalid(f"{what} should be {_NOUNS[kind]}, but is {_shown(stray)}")
        return values


def _shown(value: object) -> str:
    try:
        return quoted(value)
    except (RecursionError, ValueError):  # It is nested very deeply, or has very many digits.
        return "a value too large to show"
