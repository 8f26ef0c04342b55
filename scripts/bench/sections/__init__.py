"""The parts of the benchmark, in the order of docs/performance.md.

A section is a module with `measure(settings)`, which gives a `Result` for each row that
`settings.wants`. The first line of its docstring is its heading in the docs, and the rest its
method.
"""

SECTIONS = [
    "queries",
    "small_calls",
    "structure",
    "routes",
    "filters",
    "storing",
    "streaming",
    "lockfiles",
    "sizes",
    "growth",
    "archive",
    "history",
    "fusion",
    "models",
    "partition",
    "sampling",
    "startup",
]
# Too long for every run, so they run only when they are named.
ON_REQUEST = ["billion"]
