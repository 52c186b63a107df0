import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Space  # noqa: E402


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
