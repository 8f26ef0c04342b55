"""Graph names, and refs: `name`, `name@3`, `name@tag`, `name@{2026-03-01}` or `name@{1}`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from graphstore.errors import InputError
from graphstore.store.version import Version
from graphstore.system.reporting import quoted

RefLike = str | Version

# Control characters, and the lone surrogates that undecodable bytes turn into.
_NOT_IN_NAMES = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_LARGEST_NUMBER = 2**63 - 1


class Ref(NamedTuple):
    """With neither a number nor a tag, it means the newest version."""

    name: str
    number: int | None = None
    tag: str | None = None
    # From a Version, so that one from another store does not pass for ours of the same number.
    uid: str | None = None

    @property
    def is_bare(self) -> bool:
        return self.number is None and self.tag is None

    @property
    def past(self) -> str | None:
        """What stands in the braces of `name@{...}`. It counts only if there is no such tag."""
        return self.tag[1:-1] if self.tag and self.tag[0] + self.tag[-1] == "{}" else None

    def __str__(self) -> str:
        selector = self.tag if self.number is None else self.number
        return self.name if selector is None else f"{self.name}@{selector}"


def check_name(name: str) -> str:
    if not isinstance(name, str) or not name or "@" in name[1:] or _NOT_IN_NAMES.search(name):
        raise InputError(
            f"{quoted(name)} cannot name a graph\n"
            "A name is any text without control characters, with '@' only as its first character."
        )
    return name


def check_tag(tag: str) -> str:
    if not isinstance(tag, str) or not tag or "@" in tag or _NOT_IN_NAMES.search(tag):
        raise InputError(
            f"{quoted(tag)} cannot be a tag\nA tag is any text without control characters or '@'."
        )
    if as_number(tag) is not None:
        raise InputError(
            f"{quoted(tag)} cannot be a tag, since it would read as a version's number\n"
            f"Use {quoted(f'v{tag}')}, for one."
        )
    return tag


def as_number(text: str) -> int | None:
    """None unless it is all digits. One that is too large for SQLite becomes its largest."""
    if text.isascii() and text.isdigit():
        return min(int(text.lstrip("0")[:20] or 0), _LARGEST_NUMBER)
    return None


def parse_ref(ref: RefLike) -> Ref:
    if isinstance(ref, Version):
        return Ref(ref.name, ref.number, uid=ref.uid)
    at = ref.find("@", 1) if isinstance(ref, str) else -1
    if at < 0:
        return Ref(check_name(ref))
    name, selector = check_name(ref[:at]), ref[at + 1 :]
    if not selector or "@" in selector or _NOT_IN_NAMES.search(selector):
        raise InputError(
            f"{quoted(ref)} does not name a version\nWrite name, name@number or name@tag."
        )
    number = as_number(selector)
    return Ref(name, tag=selector) if number is None else Ref(name, number)


def bare_name(ref: RefLike) -> str:
    """A graph's name, where a version would mean nothing."""
    if not (parsed := parse_ref(ref)).is_bare:
        raise InputError(
            f"{quoted(str(parsed))} is one version, not a graph\nWrite {quoted(parsed.name)} alone."
        )
    return parsed.name


def listed_refs(refs: RefLike | Iterable[RefLike]) -> Iterable[RefLike]:
    """One ref alone will do for several."""
    return [refs] if isinstance(refs, str | bytes) or not isinstance(refs, Iterable) else refs


def parse_refs(refs: RefLike | Iterable[RefLike]) -> dict[RefLike, Ref]:
    """One ref or several, each under the form in which it was given."""
    return {given: parse_ref(given) for given in listed_refs(refs)}


def check_pattern(pattern: str | None) -> None:
    if not isinstance(pattern, str | None):
        raise InputError(f"pattern is {quoted(pattern)}\nPass text such as 'nightly/*'.")


def matches(name: str, pattern: str | None) -> bool:
    return pattern is None or name == pattern or fnmatchcase(name, pattern)
