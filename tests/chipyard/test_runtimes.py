"""Which compiler a run on FireSim takes. The stand-in for RISC-V's run-time is followed by a real one
for this machine, by which it is recognised, and which runs in its place."""

import pytest
from board.test_runtimes import INSTALL_OLD, native
from chipyard.test_linux import BIN, QUICK, SQUARE
from harness import OLD_RELEASE, OLD_STOCK, RELEASE

TOOL = "iree-benchmark-module"


@pytest.fixture
def old(fpga):
    real = native(OLD_STOCK, TOOL)
    fpga.space.put(f"{BIN}/{TOOL}", fpga.upstream.runtime.read_bytes() + real.read_bytes(), 0o755)
    (fpga.space.home / TOOL).symlink_to(real)
    fpga.space.put("models/portable.yaml", "generic: [--iree-hal-target-backends=vmvx]\n")
    fpga.space.put("square.mlir", SQUARE)
    return fpga


@pytest.mark.slow
def test_the_runtime_of_the_image_decides_the_compiler(old):
    space = old.space.use_releases(RELEASE)
    assert INSTALL_OLD in old.fails("run", "opu", "square.mlir", *QUICK)
    space.run("compile", "square.mlir", "--target", "portable", "--output-dir", "build/firesim-merlin-release/install/models")
    assert INSTALL_OLD in old.fails("stage-workload", "opu")
    space.use_releases(OLD_RELEASE)
    old.do("run", "opu", "square.mlir", "--sweep", "iree-opt-level=O0,O1", "--no-check", *QUICK)
    assert [(result["compiler"], result["verdict"]) for result in old.results()] == [(OLD_RELEASE, "passed")] * 2
    assert old.log(space.job()["id"]).count("# taking the compiler") == 1
