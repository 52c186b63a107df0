"""A compiler that exits with 0 is believed only as far as its output allows. With the real one."""

import shutil

import pytest
from compile.caching import flag
from harness import EXAMPLE

PIPELINE = "--iree-preprocessing-pass-pipeline="
PAD = "iree-preprocessing-pad-linalg-ops"

# Its constant is folded by a compile within the compile.
MODEL = """
func.func @error(%x: tensor<64xf32>, %other: tensor<5xf32>) -> (tensor<64xf32>, tensor<5xf32>) {
  %c = arith.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]> : tensor<8xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%c : tensor<8xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %empty = tensor.empty() : tensor<64xf32>
  %error = linalg.broadcast ins(%sum : tensor<f32>) outs(%empty : tensor<64xf32>) dimensions = [0]
  %y = arith.addf %x, %error : tensor<64xf32>
  %z = math.exp %other : tensor<5xf32>
  return %y, %z : tensor<64xf32>, tensor<5xf32>
}
"""


@pytest.fixture
def ws(space):
    space.use_iree().put("error: no/error.mlir", MODEL)
    return space


def compile_it(space, *flags, options=(), target="host", status=0):
    return space.run("compile", "error: no/error.mlir", "--target", target, *options, *map(flag, flags), status=status)


@pytest.mark.parametrize("text, reason", [
    (f"{PIPELINE}util.func({PAD})", "cannot read the pass pipeline"),
    (f"{PIPELINE}{PAD}", "cannot read the pass pipeline"),
    (f"{PIPELINE}builtin.module(util.func({PAD})) ", "cannot read the pass pipeline"),
    (f"{PIPELINE}builtin.module(util.func({PAD}{{padsize=4}}))", "no such option padsize"),
    ("--iree-hal-substitute-executable-source=wrong=spec.mlir", "skipped a substitution"),
    ("--iree-hal-substitute-executable-configuration=wrong=spec.mlir", "skipped a substitution"),
    ("--iree-hal-substitute-executable-object=wrong=spec.mlir", "skipped a substitution"),
    ("--iree-codegen-transform-dialect-library=missing.mlir", "failed to open transform file"),
    ("--iree-codegen-transform-dialect-library=spec.mlir", "printed an error"),
    ("--iree-codegen-tuning-spec-path=missing.mlir", "does not exist"),
    ("--iree-hal-dump-executable-binaries-to=spec.mlir/below", "could not write a dump"),
    ("--load=./missing.so", "ignored a flag"),
])
def test_a_request_that_it_skips(ws, text, reason):
    ws.put("spec.mlir", "not MLIR")
    compile_it(ws, text, status=1)
    assert reason in ws.status()["error"] and not list(ws.root.rglob("*.vmfb"))


def test_a_substitution_that_is_made(ws):
    compile_it(ws, options=["--dump-artifacts", "--output-dir", "out"])
    shutil.copytree(ws.root / "out/sources", ws.root / "edited")
    said = compile_it(ws, "--iree-hal-substitute-executable-sources-from=edited").stdout
    assert "could not perform" in said and "substituted with" in said
    ws.put("edited/module_misspelt.mlir", "")
    assert "`misspelt`" in compile_it(ws, "--iree-hal-substitute-executable-sources-from=edited", status=1).stderr


def test_dispatches_lack_the_executables_of_others(ws):
    compile_it(ws, options=["--dump-artifacts", "--output-dir", "out"])
    shutil.copytree(ws.root / "out/sources", ws.root / "edited")
    ws.put("models/mine.yaml", "generic: [--iree-hal-target-backends=llvm-cpu, --iree-llvmcpu-target-cpu=generic, --iree-hal-substitute-executable-sources-from=edited]")
    compile_it(ws, target="mine", options=["--build-benchmarks"])
    assert len(list(ws.root.glob("build/**/benchmarks/vmfb/*.vmfb"))) == 2


@pytest.mark.parametrize("flags", [[], ["--mlir-print-ir-after=cse", "--mlir-print-debuginfo", "--mlir-timing"], ["--print-after=instcombine", "--remarks-filter=.*"]])
def test_warnings_and_dumps_are_no_errors(ws, flags):
    comment = " // a.mlir:1:2: error: ERROR: 'x' is not a recognized feature for this target\n"
    ws.put("error: no/error.mlir", EXAMPLE.read_text().replace("\n", comment).replace("@layer", "@error"))
    ws.put("models/vague.yaml", "generic: [--iree-hal-target-backends=llvm-cpu]")
    said = compile_it(ws, *flags, target="vague").stdout
    assert "warning: while creating CPU target" in said and comment in said
