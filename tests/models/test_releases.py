"""The stock releases: which one is taken, and what each makes of Merlin's targets."""

import shlex

import pytest
from harness import OLD_RELEASE, RELEASE, SOURCE, STOCK, needs_shared

DRONET = "models/dronet/dronet.mlir"
LMUL = "--riscv-v-fixed-length-vector-lmul-max=2"
OLDEST_PASS = "iree-preprocessing-convert-conv2d-to-img2col"
OLDER_PASS = "iree-global-opt-convert-conv2d-to-img2col"
IM2COL = "--iree-global-opt-use-im2col-for-convs"
NATIVE = next(STOCK.glob("lib/*/site-packages/iree/compiler/_mlir_libs"))

CONVOLUTION = """func.func @f(%x: tensor<1x6x6x2xf32>, %w: tensor<3x3x2x4xf32>, %y: tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32> {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : tensor<1x6x6x2xf32>, tensor<3x3x2x4xf32>) outs(%y : tensor<1x4x4x4xf32>) -> tensor<1x4x4x4xf32>
  return %0 : tensor<1x4x4x4xf32>
}
"""
PRODUCT = """func.func @f(%x: tensor<4x4xf32>, %y: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%y : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
"""


def planned(space, *words, target="spacemit_x60", **options):
    """The compiler's command for dronet, and the notes on changes."""
    space.put(DRONET, CONVOLUTION)
    lines = space.run("compile", DRONET, "--target", target, "--dry-run", *words, **options).stdout.splitlines()
    return lines[-1], [line for line in lines if "lacks the target's" in line]


def pretend_release(space, version):
    """Enough of an environment for a dry run. Gives its `bin`."""
    top = space.home / f".local/share/merlinfs/iree-{version}"
    space.put(top / "lib/python3.11/site-packages/iree/__init__.py", "")
    space.put(top / f"lib/python3.11/site-packages/iree_base_compiler-{version}.dist-info/METADATA", "")
    return space.put(top / "bin/iree-compile", (STOCK / "bin/iree-compile").read_text(), 0o755).parent


def test_the_default_release_goes_first_and_then_the_newest(space):
    for version, taken in ("3.9.0", "3.9.0"), (OLD_RELEASE, OLD_RELEASE), ("3.100.0", "3.100.0"), (RELEASE, RELEASE):
        pretend_release(space, version)
        assert f"/iree-{taken}/" in planned(space)[0]


def test_a_release_has_the_pinned_packages(space):
    assert space.python("import onnx, onnxruntime; print(onnx.__version__, onnxruntime.__version__)") == "1.24.0 1.32.0\n"


@pytest.mark.parametrize(
    "version, rest, keeps_lmul, changes",
    [
        ("3.9.0", f", {OLDEST_PASS}))'", True, 0),
        ("3.10.0", f", {OLDEST_PASS}))'", True, 0),
        ("3.11.0", f", {OLDER_PASS}))'", True, 1),
        ("3.12.0", f", {OLDER_PASS}))'", False, 2),
        ("3.13.0", f", {OLDER_PASS}))'", False, 2),
        ("3.14.0", f"))' {IM2COL}", False, 2),
        ("4.0.0", f"))' {IM2COL}", False, 2),
    ],
)
def test_each_release_gets_its_own_names(space, version, rest, keeps_lmul, changes):
    pretend_release(space, version)
    command, notes = planned(space)
    assert f"quantized-conv-to-conv{rest}" in command and (LMUL in command) == keeps_lmul and len(notes) == changes


def test_only_a_stock_compiler_gets_other_flags(space):
    for directory in STOCK / "bin", NATIVE:
        assert LMUL not in planned(space, env={"PATH": f"{directory}:/usr/bin"})[0]
    pretend_release(space, "3.14.0.dev0+8f3a")
    unchanged = [planned(space)]
    for tree, program in ("host-merlin-release", NATIVE), ("host-vanilla-release", STOCK / "bin"):
        (space.root / f"build/{tree}").mkdir(parents=True)
        (space.root / f"build/{tree}/tools").symlink_to(program)
        unchanged.append(planned(space, "--build-dir", tree))
    assert all(LMUL in command and OLDEST_PASS in command and not notes for command, notes in unchanged)


def test_the_users_flags_stay_and_a_targets_may_be_written_in_any_way(space):
    pipeline = f"builtin.module(func.func( {OLDEST_PASS}), util.func({OLDER_PASS} ,{OLDER_PASS}-too))"
    flags = [LMUL[1:], *LMUL.split("="), f"{LMUL.split('=')[0]}-too=1", "--iree-preprocessing-pass-pipeline", pipeline, f"--name={OLDER_PASS}"]
    space.use_iree().put("models/mine.yaml", f"generic: {flags}\n")
    command, notes = planned(space, f"--iree-compile-arg={LMUL}", target="mine")
    assert shlex.join([*flags[3:5], f"builtin.module(util.func({OLDER_PASS}-too))", IM2COL, IM2COL, flags[6], LMUL]) in command
    assert command.count("lmul-max") == 2 and len(notes) == 4


@pytest.mark.parametrize("target, hw", [("spacemit_x60", "RVV"), ("saturn_opu", "OPU_IM2COL")])
def test_convolutions_still_become_products_and_every_log_says_how(space, target, hw):
    space.use_iree().put(DRONET, CONVOLUTION)
    for cache in "miss", "hit":
        log = space.run("compile", DRONET, "--target", target, "--hw", hw, "--compile-to", "flow").stdout
        assert f"img2col, so it gets {IM2COL}" in log and space.job()["cache"] == cache
    assert "_matmul_like_16x4x18_" in (space.state / "jobs/1/artifacts/dronet_flow.mlir").read_text()


@pytest.mark.slow
@needs_shared
def test_merlins_own_files_keep_a_quantized_model_in_integers(space):
    space.use_iree().use_merlin().run("compile", "models/dronet/dronet.q.int8.mlir", "--target", "spacemit_x60", "--compile-to", "flow")
    assert "_matmul_like_32x196x288_i8xi8xi32" in (space.state / "jobs/1/artifacts/dronet.q.int8_flow.mlir").read_text()


def test_a_pipeline_may_be_left_empty(space):
    space.use_iree().put("models/mine.yaml", (SOURCE / "targets/builtin/host.yaml").read_text() + f"  - --iree-preprocessing-pass-pipeline=builtin.module(util.func({OLDEST_PASS}))\n")
    assert f"pass-pipeline= {IM2COL}" in space.run("compile", space.put(DRONET, CONVOLUTION), "--target", "mine", "--compile-to", "preprocessing").stdout


def test_products_are_still_demoted_to_bf16(space):
    space.use_iree().run("compile", space.put("models/smolvla_mx/m.mlir", PRODUCT), "--target", "spacemit_x60", "--compile-to", "global-optimization")
    assert "xbf16>" in (space.state / "jobs/1/artifacts/m_global_optimization.mlir").read_text()
