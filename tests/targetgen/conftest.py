import pytest
from targetgen.rig import Target


@pytest.fixture
def target(space):
    return Target(space)
