import pytest
from ray.rig import shared_cluster
from ray.standin import Dashboard


@pytest.fixture
def dashboard(space):
    """A stand-in that the workspace takes for its cluster."""
    with Dashboard() as server:
        space.env["RAY_ADDRESS"] = server.address
        yield server


@pytest.fixture
def cluster(space):
    """Real Ray, which the workspace uses and which cannot see the workspace."""
    with shared_cluster() as shared:
        space.env.update(shared.client_env)
        yield shared
