import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import SHARED, Space, real_spike  # noqa: E402


def pytest_collection_modifyitems(items):
    """Skips the tests that lack the reference data, and names those that need it for .ci/skips.py."""
    no_data = pytest.mark.skipif(not SHARED.is_dir(), reason="Merlin's reference data is not in MERLINFS_TEST_SHARED")
    for item in items:
        if item.get_closest_marker("reference_data"):
            item.user_properties.append(("reference_data", "needed"))
            item.add_marker(no_data, append=False)


@pytest.fixture
def space():
    """An empty workspace that is not mounted."""
    base = Path(tempfile.mkdtemp(prefix="merlinfs-")).resolve()
    base.chmod(0o755)
    made = Space(base)
    yield made
    try:
        made.close()
    finally:
        shutil.rmtree(base, ignore_errors=True)


@pytest.fixture
def tree(space):
    """A mounted workspace with the stand-in compiler."""
    return space.use_standin().mount()


@pytest.fixture
def iree(space):
    """A mounted workspace with stock IREE and the example model."""
    return space.use_iree().mount()


@pytest.fixture(scope="session")
def spike():
    """The path of the real Spike. Its directory holds no other program, so it can go on a PATH."""
    return real_spike()
