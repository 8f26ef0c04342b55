"""Which operators of two models follow different versions of their operator set.

Any change counts, even where an operator's definition stays: only a runtime knows what it does with
each version. So that it does not bury the rest, it shows on one operator of each type.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from graphstore.dataflow import attrs
from graphstore.dataflow.facts import Facts
from graphstore.dataflow.structure import Kind, stored_data
from graphstore.graph.buffers import to_numpy
from graphstore.graph.internals import name_column
from graphstore.graph.nested import take_rows
from graphstore.kernels.arrays import Ids

_DOMAIN = "onnx.domain"
# The name of the fact, the domain, and the old and the new version.
_Change = tuple[str, str, int | None, int | None]
# By the name of the fact, a version for some rows.
Marks = dict[str, dict[int, int]]


def changed_opsets(
    old: Facts, new: Facts, old_nodes: Ids, new_nodes: Ids
) -> tuple[Marks, Marks, list[dict[str, Any]]]:
    """Of these pairs: the old and the new versions to show, by position, and a summary."""
    marks: tuple[Marks, Marks] = defaultdict(dict), defaultdict(dict)
    tables = [*old.dialect.opsets, *new.dialect.opsets]
    if all(table == tables[0] for table in tables):
        return *marks, []
    import pyarrow.compute as pc  # Slow to import.

    is_op = (old.structure.kinds[old_nodes] == Kind.OP) & (
        new.structure.kinds[new_nodes] == Kind.OP
    )
    # By name, so that the listing order does not choose the operator.
    pairs = np.flatnonzero(is_op)
    pairs = pairs[to_numpy(pc.sort_indices(take_rows(name_column(new.flow), new_nodes[pairs])))]
    olds, news = old_nodes[pairs], new_nodes[pairs]
    types = to_numpy(take_rows(new.structure.field("type"), news).dictionary_encode().indices)
    domains, domain_numbers = _domains(new, news)
    groups = np.stack([types, domain_numbers, _tables(old, olds), _tables(new, news)], axis=1)
    _, firsts, sizes = np.unique(groups, axis=0, return_index=True, return_counts=True)
    counts: Counter[tuple[str, int | None, int | None]] = Counter()
    shown = set()
    for first, size in sorted(zip(firsts.tolist(), sizes.tolist(), strict=True)):
        op_type, domain, *numbers = groups[first].tolist()
        if change := _change(old, new, domains[domain], *numbers):
            counts[change[1:]] += size
            if (op_type, change) not in shown:
                shown.add((op_type, change))
                for side, version in zip(marks, change[2:], strict=True):
                    if version is not None:
                        side[change[0]][int(pairs[first])] = version
    summary = [
        {"domain": domain, "old": before, "new": after, "operators": count}
        for (domain, before, after), count in counts.most_common()
    ]
    return *marks, summary


def _change(old: Facts, new: Facts, domain: str, before: int, after: int) -> _Change | None:
    """A runtime that inlines a function may go by the model's opset, so that counts there too."""
    for name, numbers in ("opset", (before, after)), ("opset of the model", (0, 0)):
        versions = old.dialect.opsets[numbers[0]], new.dialect.opsets[numbers[1]]
        if versions[0].get(domain) != versions[1].get(domain):
            return name, domain, versions[0].get(domain), versions[1].get(domain)
    return None


def _tables(model: Facts, nodes: Ids) -> Ids:
    return np.array(model.dialect.scope_opsets, np.int64)[model.structure.scope_labels[nodes]]


def _domains(model: Facts, nodes: Ids) -> tuple[list[str], Ids]:
    """The domains of these operators, and the number of each one's."""
    encoded = take_rows(model.structure.field("attrs"), nodes).dictionary_encode()
    with stored_data():
        names = [
            str(attrs.decode(text).get(_DOMAIN, "")) if _DOMAIN in text else ""
            for text in encoded.dictionary.to_pylist()
        ]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return list(numbers), np.array([numbers[n] for n in names], np.int64)[to_numpy(encoded.indices)]
