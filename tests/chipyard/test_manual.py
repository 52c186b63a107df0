"""The commands that the manual shows."""

import manual
from harness import EXAMPLE


def test_firesim(lab):
    space = lab.space.use_iree().mount()
    (space.root / ".chipyard_config.json").unlink()
    space.put("models/mlp/mlp.q.int8.mlir", EXAMPLE.read_text())
    lab.program("build/bench_model_mlp_wide_opu", code=1)
    own = {"/path/to/chipyard": lab.root, "saturn_opu_u250": "opu", "/path/to/riscv-linux/iree-benchmark-module": lab.upstream.runtime}
    said = manual.follow(space, "docs/firesim.md", {**own, "OPU,RVV": "OPU_IM2COL,RVV"})  # stock IREE has no +xopu
    assert "RVV_BASELINE" in said and set(list(lab.standing().values())[2:-1]) == {"done"}


def test_simulation(lab):
    lab.program("build/iree_sample.elf")
    said = manual.follow(lab.space.mount(), "docs/simulation.md", {"/path/to/chipyard": lab.root, "gemmini_mx": "gem"})
    assert "vcs GemminiConfig" in said and "verilator GemminiConfig" in said
