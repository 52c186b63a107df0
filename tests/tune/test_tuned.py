"""--tuned, and the options that a search is made of."""

import hashlib
import json
import shutil

import pytest
from board.rig import artifacts, results, said
from harness import OLD_RELEASE, RELEASE, RELEASES
from models.making import function

from tune.rig import BRIEF, IDLE, LAYER, UNROLLED, TILED, convolution, save_winner

RISCV = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-triple=riscv64-unknown-linux-gnu", "--iree-llvmcpu-target-abi=lp64d"]


def dry(space, *words, status=0):
    return said(space.run(*words, "--tuned", "--dry-run", status=status))


def compiling(space, model=LAYER, *words, status=0):
    return dry(space, "compile", model, "--target", "host", *words, status=status)


def test_hardware_goes_before_an_emulator_and_a_backend_before_both(ws):
    place = {"target": "spacemit_x60", "hw": "RVV"}
    save_winner(ws, "layer_a", backend="spacemit_x60", time="2026-01-01", flags=[*RISCV, TILED], **place)
    save_winner(ws, "layer_b", backend="qemu", time="2026-02-02", emulated=True, flags=[*RISCV, UNROLLED], **place)
    for command in "compile", "pack":
        assert TILED in (text := dry(ws, command, LAYER, "--target", "spacemit_x60")) and "tuned on spacemit_x60" in text
    assert UNROLLED in dry(ws, "run", "qemu", LAYER)
    (ws.root / "tuned/layer_b.yaml").unlink()
    assert TILED in dry(ws, "run", "qemu", LAYER)
    assert "--target spacemit_x60 --hw RVV" in dry(ws, "run", "qemu", LAYER, "--hw", "scalar", status=1)


def test_it_fails_without_a_winner_or_its_compiler(ws):
    assert f"has no winner; find one with `merlinfs tune host {LAYER}`" in dry(ws, "run", "host", LAYER, status=1)
    save_winner(ws, compiler=f"iree-{OLD_RELEASE}")
    assert f"run `merlinfs setup iree --iree-version {OLD_RELEASE}`" in compiling(ws, status=1)
    assert "leave out --build-dir or --tuned" in compiling(ws, LAYER, "--build-dir", f"iree-{RELEASE}", status=1)
    ws.use_releases(OLD_RELEASE)
    assert "may miscompile a model in one compile" in compiling(ws)
    assert "give one" in compiling(ws, LAYER, f"--base-flag={TILED}", status=2)


def test_a_changed_model_is_named_and_a_copy_counts(ws):
    source = ws.root / LAYER
    save_winner(ws, model_sha256=hashlib.sha256(source.read_bytes()).hexdigest())
    copy = shutil.copy(source, ws.base)
    assert "has changed" not in compiling(ws) + compiling(ws, copy)
    source.write_text(source.read_text() + "// edited\n")
    assert f"warning: {LAYER} has changed since it was tuned" in said(ws.run("compile", LAYER, "--target", "host", "--tuned"))
    assert "has no winner" in compiling(ws, ws.put("other/layer.mlir", source.read_text()), status=1)


def test_a_winner_belongs_to_its_shapes(ws):
    net = convolution(ws)
    save_winner(ws, "net_4", net, dims=["height=4"])
    assert "for height=4" in compiling(ws, net)
    assert "--dim height=4" in dry(ws, "run", "host", net, "--dim", "height=6", status=1)
    assert "--dim height=4" in dry(ws, "run", "host", net, "--input", "1x4x6x12xf32=1", status=1)
    save_winner(ws, "net_6", net, dims=["height=6"])
    assert "for height=6" in dry(ws, "run", "host", net, "--input", "1x4x6x12xf32=1")
    assert "winners for several shapes" in compiling(ws, net, status=1)
    assert "for height=6" in compiling(ws, net, "--dim", "height=6")


def test_the_device_and_threads_apply_unless_they_are_given(ws):
    save_winner(ws, device="local-task", threads=3)
    assert "--device=local-task --task_topology_max_group_count=3" in dry(ws, "run", "host", LAYER)
    assert "--task_topology_cpu_ids=0 " in dry(ws, "run", "host", LAYER, "--threads", "1", "--cpus", "0-1")
    assert "topology" not in dry(ws, "run", "host", LAYER, "--device", "local-sync")
    save_winner(ws, device="local-sync")
    for words in [], ["--device", "local-task"], ["--runtime", "player"]:
        ws.run("run", "host", LAYER, "--tuned", *words, *BRIEF)
    assert [(result["variant"], result.get("device")) for result in results(ws)] == [("tuned", "local-sync"), ("tuned,device=local-task", "local-task"), ("tuned", None)]
    assert "only the caller's thread" in dry(ws, "run", "host", LAYER, "--device", "local-sync", "--threads", "2", status=2)


@pytest.mark.parametrize(
    "change, reason",
    [
        (lambda text: "<<<<<<< HEAD\n" + text + "=======\n", "layer_host.yaml"),
        (lambda text: text.replace("format: 1", "format: 2"), "is no winner of format 1"),
        (lambda text: text.replace("flags", "flag"), "did you mean 'flags'?"),
        (lambda text: text.replace('compiler: "iree-3.14.0"\n', ""), "has no `compiler`"),
        (lambda text: text + "threads: many\n", "`threads` takes 1 to"),
        (lambda text: text + "device: cuda\n", "`device` takes"),
        (lambda text: text + "shapes: [[1]]\n", "`shapes` takes text"),
    ],
)
def test_a_broken_file_stops_only_its_own_model(ws, change, reason):
    path = save_winner(ws)
    path.write_text(change(path.read_text()))
    assert reason in compiling(ws, status=1)
    save_winner(ws, "other_host", ws.put("other.mlir", (ws.root / LAYER).read_text()).name)
    compiling(ws, "other.mlir")


def test_a_file_from_windows(ws):
    path = save_winner(ws)
    usual = compiling(ws)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert compiling(ws) == usual


def test_a_trial_leaves_only_artifacts(ws):
    flags = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", IDLE]
    ws.run("run", "host", LAYER, "--trial", *(f"--base-flag={flag}" for flag in flags), *BRIEF)
    result = json.loads((artifacts(ws) / "result.json").read_text())
    assert result["flags"] == flags and result["variant"].startswith("flags=")
    assert not results(ws) and not (ws.root / "build").exists()


@pytest.mark.parametrize("release", RELEASES)
def test_the_host_target_on_each_release(space, release):
    space.use_iree().run("run", "host", convolution(space), "--dim", "height=5", "--build-dir", f"iree-{release}", *BRIEF)
    [result] = results(space)
    assert (TILED in result["flags"]) == (release == RELEASE) and result["check"]["reference"] == "onnxruntime"


def test_what_keeps_the_plain_flags(space):
    def flags_for_speed(*words):
        commands = said(space.run("run", "host", *words, "--dry-run")).splitlines()
        return ["use-im2col" in command for command in commands if "iree-compile " in command]

    fixed = function(space.use_iree(), "fixed.mlir", ["tensor<4xf32>"])
    assert flags_for_speed(fixed, "--check") == [True, False]  # the second is the reference
    assert flags_for_speed(LAYER) == flags_for_speed(fixed, "--iree-compile-arg=--iree-opt-data-tiling=false") == [False]
    assert TILED not in said(space.use_standin().run("compile", fixed, "--target", "host", "--dry-run"))
    space.put("models/mine.yaml", "for_speed: {newest: [--x]}")
    assert "is a release, such as 3.14" in said(space.run("compile", LAYER, "--target", "mine", status=1))


def test_flags_for_speed_are_never_the_reason_of_a_failure(ws):
    target = ws.root / "models/host.yaml"
    target.write_text(target.read_text() + "for_speed: {3.14: [--iree-llvmcpu-vector-pproc-strategy=nonsense], 9.0: [--later]}\n")
    fixed = function(ws, "fixed.mlir", ["tensor<4xf32>"])
    for cache in "miss", "hit":
        assert "does not compile with --iree-llvmcpu-vector-pproc-strategy=nonsense, so it" in said(ws.run("run", "host", fixed, *BRIEF))
        assert ws.job()["cache"] == cache
    [module] = ws.root.glob("build/compiled_models/*/*/*.vmfb")
    ws.run("run", "host", module, *BRIEF)
    assert [len(result["flags"]) for result in results(ws)] == [3, 3, 3]
    assert sorted(path.suffix for path in module.parent.glob("[!.]*")) == [".mlir", ".vmfb"]
    assert "winner start" in said(ws.run("tune", "host", fixed, *BRIEF, "--device", "local-sync", "--candidates", "1"))
