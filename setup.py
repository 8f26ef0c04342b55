"""Lists the packages and compiles the kernels; everything else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# Kernels check the indices that they read themselves, so that damage is a CorruptError.
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
}
# Cython's own code for memoryviews, compiled once. In each kernel it would be half of the C.
SHARED = "graphstore.kernels._shared"

# -O2 would slow some queries; see docs/performance.md.
# CFLAGS=-O0 asks for a quick build, and our flags would come later and override it.
OPTIMIZE = [] if "-O0" in os.environ.get("CFLAGS", "").split() else ["-O3"]


def extensions() -> list[Extension]:
    kernels = sorted(Path("graphstore").rglob("*.pyx"))
    # The longest to compile comes first, so that no core is idle at the end.
    sources = {SHARED: f"{SHARED.replace('.', '/')}.c"}
    sources |= {".".join(path.with_suffix("").parts): path.as_posix() for path in kernels}
    return cythonize(
        [
            Extension(name, [sources[name]], extra_compile_args=[*OPTIMIZE, "-g0"])
            for name in sources
        ],
        build_dir="build/cython",
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED,
        nthreads=os.cpu_count(),
    )


if __name__ == "__main__":  # Cython's worker processes may import this file.
    setup(
        packages=[
            *find_packages(include=["graphstore", "graphstore.*"]),
            "graphstore._migrations",
            "graphstore._migrations.versions",
        ],
        ext_modules=extensions(),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
