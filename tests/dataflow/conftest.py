import pytest

import graphstore as gs


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    return gs.Store(tmp_path_factory.mktemp("refs"))


@pytest.fixture(params=["memory", "catalog"])
def relations(request, shared_store):
    """A function from a flow to its RefRelations."""
    if request.param == "memory":
        return gs.RefRelations
    return lambda flow: shared_store.ref_relations(shared_store.save("flow", flow))
