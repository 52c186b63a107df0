"""Real RISC-V code through the player, in the real qemu and the real Spike."""

import pytest
from harness import RELEASES, SHARED, eventually, needs_shared, pairs
from manual import follow
from models.making import function, make

from board.rig import LAYER, artifacts, results, said
from player.rig import JUMP_TO_ITSELF, LOOP, ROCC, SCALAR_WITH_LINES, SHORT_VECTORS, chain, compiled, count, last, multiply_instead, run, spoil


@pytest.fixture
def emulators(space, spike):
    space.use_iree().run("backend", "config", "spike", f"spike={spike}")
    return space


def test_the_manuals_commands(iree):
    printed = follow(iree, "docs/player.md")
    scalar, vector = sorted(results(iree)[:2], key=lambda result: result["hw"], reverse=True)
    assert "zeros" not in iree.read("backends/qemu/log")
    assert count(scalar) > 2 * count(vector) and "layer.elf" in printed and "%" in printed
    for result, has_vectors in (scalar, False), (vector, True):
        assert (result["verdict"], result["runtime"], result["profile"], result["check"]["values"]) == ("passed", "player", "in-call", 128)
        totals = [dispatch["total"] for dispatch in result["dispatches"]]
        assert totals == sorted(totals, reverse=True) and 0 <= count(result) - sum(totals) < 100 * (len(totals) + 1)
        hottest = result["dispatches"][0]
        assert "matmul" in hottest["name"] and (hottest["calls"], hottest["vector"], hottest["line"]) == (1, has_vectors, 8)
        assert 256 * 128 * 4 < result["memory"] < 1 << 20


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("bits, target", [(128, SHORT_VECTORS), (256, ("--target", "spacemit_x60", "--hw", "RVV"))])
def test_both_emulators_agree_on_outputs_and_counts(emulators, release, bits, target):
    module = compiled(emulators, chain(emulators), *target, "--build-dir", f"iree-{release}")
    for backend in "qemu", "spike":
        emulators.run("backend", "config", backend, f"vlen={bits}")
        assert "all 512 values agree" in run(emulators, backend, module, "--build-dir", f"iree-{release}", "--repetitions", "2")
    qemu, spike = results(emulators)
    assert count(qemu) == count(spike) and spike["measurements"][0]["samples"] == [count(spike)] * 2
    assert (qemu["hardware"]["vector_bits"], qemu["vector"], "workaround" in spike) == (bits, True, False)
    is_old = "version 7." in emulators.execute(["qemu-system-riscv64", "--version"]).stdout
    assert ("workaround" in qemu) == is_old


def test_wrong_code_fails_the_check_and_faults_are_located(emulators):
    module = compiled(emulators, chain(emulators), *SCALAR_WITH_LINES)
    for backend in "qemu", "spike":
        assert "the outputs differ" in run(emulators, backend, spoil(module, multiply_instead), status=1)
        assert last(emulators)["verdict"] == "failed"

        shown = run(emulators, backend, spoil(module, lambda word: ROCC), status=1)
        fault = last(emulators)["fault"]
        assert fault in shown and fault == emulators.status()["fault"] and not last(emulators)["measurements"]
        assert "illegal instruction 0x0000000b" in fault and "dispatch_1_" in fault and "line 9 of chain.mlir" in fault

        job = emulators.detach("run", backend, spoil(module, lambda word: JUMP_TO_ITSELF))
        eventually(lambda: "dispatch_1_" in emulators.status(job).get("progress", ""), 120)
        emulators.run("jobs", "cancel", job)
        assert emulators.finish(job) == "cancelled"
        assert last(emulators)["verdict"] == "killed" and "0x0000006f" in last(emulators)["fault"] and "line 9" in last(emulators)["fault"]


def test_the_profile_of_an_onnx_model_has_each_operators_line(emulators):
    make(emulators, 'model("net.onnx", "net (float[8,64] x, float[64,64] w) => (float[8,64] y) { s = Softmax(x)  y = MatMul(s, w) }")')
    assert "ONNX Runtime" in run(emulators, "qemu", "net.onnx", "--dispatches")
    lines = (artifacts(emulators) / "net.mlir").read_text().splitlines()
    for kind, operator in ("softmax", "onnx.Softmax"), ("matmul", "onnx.MatMul"):
        [dispatch] = [dispatch for dispatch in last(emulators)["dispatches"] if kind in dispatch["name"]]
        assert dispatch["name"].startswith("dispatch_") and dispatch["file"] == "net.mlir" and operator in lines[dispatch["line"] - 1]


def test_a_functions_line_does_not_pass_for_a_dispatchs(emulators):
    assert "loc(unknown)" in run(emulators, "qemu", chain(emulators), "--dispatches", "--no-check")
    assert [dispatch for dispatch in last(emulators)["dispatches"] if "line" in dispatch] == []


def test_megabytes_of_outputs_arrive_whole(emulators):
    model = function(emulators, "large.mlir", ["tensor<1024x1024xf32>"])
    for backend in "qemu", "spike":
        assert "all 1048576 values agree" in run(emulators, backend, model)


def test_spikes_settings_make_another_machine(emulators):
    run(emulators, "spike", LAYER, "--no-check")
    emulators.run("backend", "config", "spike", "options=-p2")
    run(emulators, "spike", LAYER, "--no-check")
    usual, other = results(emulators)
    assert usual["hardware"]["name"] != other["hardware"]["name"] and "accelerator" not in other
    assert "`isa`" in said(emulators.run("backend", "config", "spike", "options=--isa=rv64gc", status=1))


def test_one_dispatch_alone_costs_what_it_does_in_a_call(emulators):
    module = compiled(emulators, chain(emulators), *SCALAR_WITH_LINES)
    run(emulators, "qemu", module, "--dispatches")
    [in_call] = [dispatch for dispatch in last(emulators)["dispatches"] if dispatch["name"].startswith("dispatch_1_")]
    assert "unchecked" in run(emulators, "spike", module, "--only-dispatch", "dispatch_1_*")
    assert count(last(emulators)) == in_call["total"] and last(emulators)["only_dispatch"] == "dispatch_1_*"
    assert in_call["name"] in run(emulators, "qemu", module, "--only-dispatch", "conv*", status=1)
    assert not list(emulators.state.glob("jobs/*/scratch"))

    emulators.run("pack", module, "--only-dispatch", "dispatch_1_*")
    run(emulators, "spike", artifacts(emulators) / "chain.elf")
    assert count(last(emulators)) == in_call["total"] and last(emulators)["only_dispatch"] == "dispatch_1_*"


def test_what_would_be_wrong_is_refused_before_it_runs(emulators):
    assert "a tensor's value" in run(emulators, "qemu", emulators.put("loop.mlir", LOOP), "--no-check", status=1)
    emulators.run("backend", "config", "spike", "isa=rv64gcv_zvl128b")
    assert "wrong numbers" in run(emulators, "spike", LAYER, "--hw", "RVV", status=1)
    damaged = emulators.put("cut.vmfb", compiled(emulators, LAYER, *SCALAR_WITH_LINES).read_bytes()[:3000])
    assert "damaged" in run(emulators, "qemu", damaged, "--no-check", status=1)
    for words, reason in [
        (["--device", "local-task"], "one thread"),
        (["--env", "A=1"], "is for Linux"),
        (["--locate"], "is for hardware"),
        (["--only-dispatch", "*", "--save-outputs"], "a whole call"),
        (["--processor-word", "x"], "such as 0x11"),
    ]:
        assert reason in run(emulators, "qemu", LAYER, *words, status=2), words
    assert "only models and bare-metal programs" in run(emulators, "spike", emulators.put("go.sh", "#!/bin/sh\n"), status=1)
    assert not results(emulators)


def test_an_emulator_that_is_missing_or_does_not_start_is_no_verdict(emulators):
    for backend in "qemu", "spike":
        assert pairs(emulators.run("backend", "check", backend).stdout)["runtime"] == "player"
    emulators.run("backend", "config", "spike", "options=--extension=missing")
    assert "missing" in said(emulators.run("backend", "check", "spike", status=1))
    assert "missing" in run(emulators, "spike", LAYER, "--no-check", status=1)
    emulators.run("backend", "config", "spike", "spike=")
    assert "no spike on PATH" in run(emulators, "spike", LAYER, status=1)
    assert not results(emulators)


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("model", ["mlp/mlp.mlir", "mlp/mlp.q.int8.mlir", "dronet/dronet.q.int8.mlir"])
def test_the_sample_models(emulators, model):
    for backend in "qemu", "spike":
        run(emulators, backend, SHARED / "data/merlin/models" / model)
    qemu, spike = results(emulators)
    assert qemu["check"]["values"] == spike["check"]["values"] == 2 and count(qemu) == count(spike)
    assert (artifacts(emulators) / "outputs/0.npy").exists()
