import gc
import os
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import graphstore as gs
from tests.support.cluster import dask_client, shared_cluster  # noqa: F401
from tests.support.s3 import s3, s3_server  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Once started, Dask's cluster takes time and allocates until the end. So it starts late."""
    items.sort(key=lambda item: "shared_cluster" in getattr(item, "fixturenames", ()))


def pytest_collection_finish():
    """Spare the garbage collector, in forked children too, a walk over all that is imported."""
    # Each forked child would import these again, and one that changes its user cannot.
    for layer in ("dataflow", "query", "store"):
        package = import_module(f"graphstore.{layer}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    gc.freeze()
    gc.set_threshold(20_000)


def folder_in(variable):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"{variable} does not name a folder of real graph files")
    return Path(folder)


@pytest.fixture(scope="session")
def corpus():
    """A folder of public graph files, with the right result for each in answers.tsv."""
    return folder_in("GRAPHSTORE_CORPUS")


@pytest.fixture(scope="session")
def more_corpus():
    """The same for dependency files, GML, GEXF, Pajek and workbooks."""
    return folder_in("GRAPHSTORE_MORE_CORPUS")


@pytest.fixture
def store(tmp_path):
    return gs.Store(tmp_path / "store")


@pytest.fixture
def public():
    """A folder that any user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
