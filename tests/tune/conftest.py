import pytest
from harness import RELEASE


@pytest.fixture
def ws(space):
    return space.use_releases(RELEASE).use_plain_host()
