"""`setup iree` with real pip."""

import os
import re
import shutil
import socket

import pytest
from harness import RELEASE, STOCK

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": os.devnull}


def install_as_before(space):
    """A release as 0.1.0 left it, with some other onnx and no ONNX Runtime. Its large packages are links to ours."""
    data = space.home / ".local/share/merlinfs"
    release = data / "releases" / RELEASE
    shutil.copytree(STOCK, release, symlinks=True, ignore=shutil.ignore_patterns("site-packages"))
    ours = next(STOCK.glob("lib/*/site-packages"))
    packages = release / ours.relative_to(STOCK)
    space.put(packages / "onnx/__init__.py", "__version__ = '1.17.0'\n")
    space.put(packages / "onnx-1.17.0.dist-info/METADATA", "Name: onnx\nVersion: 1.17.0\n")
    space.put(packages / "onnx-1.17.0.dist-info/RECORD", "onnx/__init__.py,,\nonnx-1.17.0.dist-info/METADATA,,\nonnx-1.17.0.dist-info/RECORD,,\n")
    for package in ours.iterdir():
        if not package.name.startswith("onnx"):
            (packages / package.name).symlink_to(package)
    (data / STOCK.name).symlink_to(f"releases/{RELEASE}")
    return release


@pytest.mark.slow
def test_an_older_install_is_completed_or_else_left_as_it_was(space):
    release = install_as_before(space)
    listing = lambda: space.execute(["find", release.parent, "!", "-name", "*.lock", "-printf", "%p %i\n"]).stdout
    before = listing()
    assert "works as before" in space.run("setup", "iree", env=OFFLINE, status=1).stderr
    assert listing() == before
    assert re.search("onnxruntime +missing .*setup iree", space.run("setup", "status").stdout)

    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        job = space.detach("setup", "iree", env={"PIP_INDEX_URL": f"http://127.0.0.1:{silent_index.getsockname()[1]}"})
        with silent_index.accept()[0]:
            space.run("jobs", "cancel", job)
            assert space.finish(job) == "cancelled"
    assert listing() == before

    space.run("setup", "iree")
    versions = space.execute([release / "bin/python", "-c", "import onnx, onnxruntime; print(onnx.__version__, onnxruntime.__version__)"]).stdout
    assert versions == "1.24.0 1.32.0\n" and sorted(os.listdir(release.parent)) == [RELEASE, f"{RELEASE}.lock"]
    assert "pip" not in space.run("setup", "iree", env=OFFLINE).stdout
    assert re.search("onnxruntime +found", space.run("setup", "status").stdout)


@pytest.mark.slow
def test_a_failed_install_leaves_nothing(space):
    space.run("setup", "iree", env=OFFLINE, status=1)
    assert [path.name for path in (space.home / ".local/share/merlinfs").rglob("*")] == ["releases", f"{RELEASE}.lock"]


def test_installing_again_does_nothing(iree):
    iree.sh("touch $M/setup/iree; cat $M/setup/last/wait")
    assert "already installed" in iree.read("setup/log") and "pip" not in iree.read("setup/log")
