"""Filesystems whose files can share blocks."""

import os

import pytest
from harness import needs_root

SIZE = 20_000_000


def free_bytes(path):
    system = os.statvfs(path)
    return system.f_bfree * system.f_frsize


@needs_root
def test_a_copy_on_xfs_takes_no_room_and_is_still_private(space):
    image = space.put(space.base / "image", "")
    os.truncate(image, 400_000_000)
    space.execute(["/sbin/mkfs.xfs", "-q", image])
    if space.execute(["mount", "-o", "loop", image, space.root], status=None).returncode:
        pytest.skip("this system cannot mount an XFS image")
    source = "// " + "x" * SIZE + "\n"
    space.use_standin().put("models/m/m.mlir", source)
    space.run("compile", "models/m", "--target", "host")
    before = free_bytes(space.root)
    space.run("compile", "models/m", "--target", "host", "--output-dir", "again")
    assert before - free_bytes(space.root) < SIZE / 4
    with open(space.root / "again/m.mlir", "r+") as copy:
        assert copy.read() == source
        copy.seek(0)
        copy.write("edited")
    assert (space.state / "jobs/2/artifacts/m.mlir").read_text() == source
