"""Short forms of names, which keep what tells them apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os.path import commonprefix

_LONGEST_NAME = 48
_LONGEST_TAIL = 24
# How far a label reaches to each side of a difference, and at how many differences.
_CONTEXT = 12
_MOST_DIFFERENCES = 8
# The ways in which a picture shows a character that cannot be printed.
_SIGNS = re.compile(r"\\([nrt]|x..|u....|U.{8})|[␀-␡\ufffd]")


class _Label:
    """The stretches of a name that are shown. What lies before `start` goes without saying."""

    def __init__(self, name: str, spans: list[tuple[int, int]], start: int = 0) -> None:
        self.name, self.spans, self.start = name, spans, start

    def show(self, position: int) -> None:
        """Add the word that has this position: in a path, with the slashes round it."""
        start = max(self.name.rfind("/", 0, position), position - _CONTEXT, 0)
        slash = self.name.find("/", position, position + _CONTEXT)
        self.spans.append((start, position + _CONTEXT if slash < 0 else slash + 1))
        self.start = 0

    def __str__(self) -> str:
        text, end = "", self.start
        for start, stop in sorted(self.spans):
            # An ellipsis for one character would save nothing.
            text += f"…{self.name[start:stop]}" if start > end + 1 else self.name[end:stop]
            end = max(end, stop)
        return text


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A different label for each name. A long one loses its middle.

    >>> [*short_names(f"{'a' * 30}/{word}/{'z' * 30}" for word in ("one", "two")).values()][1]
    'aaaaaaaaaaaaaaaaaaaaaaaa…/two/…zzzzzzzzzzzzzzzzzzzzzzz'
    """
    half = _LONGEST_NAME // 2
    return _told_apart(
        _Label(name, [(0, half), (max(len(name) + 1 - half, 0), len(name))])
        for name in dict.fromkeys(names)
    )


def short_paths(scopes: Mapping[str, str]) -> dict[str, str]:
    """The same for a model's names, given the scope of each, which its box shows already.

    These share long beginnings, so a long one keeps its end.

    >>> [*short_paths({f"/encoder/layer.{n}/attention/self/key/Add": "" for n in (1, 2)}).values()]
    ['…/layer.1/attention/self/key/Add', '…/layer.2/attention/self/key/Add']
    """
    return _told_apart(_tail(path, scope) for path, scope in scopes.items())


def _tail(path: str, scope: str) -> _Label:
    start = first = len(scope) + 1 if scope and path.startswith(f"{scope}/") else 0
    if len(path) - start > _LONGEST_TAIL:
        first = len(path) + 1 - _LONGEST_TAIL
        first = max(path.find("/", first), first)
    return _Label(path, [(first, len(path))], start)


def _told_apart(given: Iterable[_Label]) -> dict[str, str]:
    """Labels that are alike each gain the place where their names first differ."""
    labels = list(given)
    for _ in range(_MOST_DIFFERENCES):
        alike = defaultdict(list)
        for label in labels:
            alike[str(label)].append(label)
        clashes = [group for group in alike.values() if len(group) > 1]
        for group in clashes:
            position = len(commonprefix([label.name for label in group]))  # noqa: RUF071
            for label in group:
                label.show(position)
        if not clashes:
            break
    texts = numbered(list(map(str, labels)))
    return {label.name: text for label, text in zip(labels, texts, strict=True)}


def numbered(texts: list[str]) -> list[str]:
    """The last resort, for names that differ only in length or in what cannot be seen."""
    counts = Counter(map(_look, texts))
    seen: Counter[str] = Counter()
    labels = []
    for text in texts:
        look, label = _look(text), text
        while counts[look] > 1 and _look(label) in counts:
            seen[look] += 1
            label = f"{text} ({seen[look]})"
        labels.append(label)
    return labels


def _look(text: str) -> str:
    """What is the same for texts that may be drawn alike."""
    signs = "".join(c if c.isprintable() else "\0" for c in _SIGNS.sub("\0", text))
    return " ".join(signs.split())
