import pytest
from harness import RELEASE

from tune.rig import plain_host


@pytest.fixture
def ws(space):
    return plain_host(space.use_releases(RELEASE))
