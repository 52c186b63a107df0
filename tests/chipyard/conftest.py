import pytest
from chipyard.rig import Lab, Upstream


@pytest.fixture(scope="session")
def upstream(tmp_path_factory):
    return Upstream(tmp_path_factory.mktemp("upstream"))


@pytest.fixture
def lab(space, upstream):
    return Lab(space, upstream)


@pytest.fixture
def fpga(lab):
    """With a bitstream that is built and registered."""
    return lab.with_bitstream()
