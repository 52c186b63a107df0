"""The search: who wins, who is rejected, and what it costs."""

import json
import re
import time

import pytest
from board.rig import artifacts, results, said
from harness import OLD_RELEASE, RELEASE, STOCK, eventually
from models.making import make

from tune.rig import BRIEF, COARSE, IDLE, LAYER, UNROLLED, TILED, WHOLE, choices, convolution, last_search, paced, search_of, slower_without, tune

ONE_THREAD = ("--device", "local-sync")


def winner_file(space):
    [path] = (space.root / "tuned").iterdir()
    return path


def test_through_the_mount_the_answer_is_plain(ws):
    ws.mount()
    words = [LAYER, *choices(ws, tiled=TILED, unrolled=UNROLLED), *paced(ws, slower_without(TILED, 3), slower_without("local-sync", 2), f"ns *= 5 if {UNROLLED!r} in command else 1")]
    job = ws.write("backends/host/tune", " ".join(map(str, words)))
    assert ws.read("backends/host/last/wait") == "done\n"
    log = ws.read("backends/host/log")
    assert "winner threads=caller tiled=on\ngain 6x, from 6.001 us to 1.001 us\nwithout tiled=on: takes 3x\nwithout threads=caller: takes 2x\n" in log
    assert re.search(r"\d  5.000 us +threads=caller tiled=on unrolled=on\n", log)
    assert ws.read("tuned/layer_host_1.yaml") == winner_file(ws).read_text() and "6x, from" in ws.read("tuned/list")

    assert [(result["variant"].split(",")[0][:8], len(result["measurements"][0]["samples"])) for result in results(ws)] in ([("wrapper=", 8), ("tuned", 8)], [("tuned", 8), ("wrapper=", 8)])
    assert "6.00x" in ws.read("reports/compare")
    assert [path.name for path in (ws.state / "jobs").iterdir()] == [str(job)]
    assert not (ws.root / "build").exists() and not list((ws.mnt / "compile/host/out").iterdir())

    found = artifacts(ws, job)
    assert sorted(path.name for path in found.iterdir()) == ["best.vmfb", "flags"]
    assert TILED in (found / "flags").read_text().splitlines()
    ws.execute([STOCK / "bin/iree-compile", LAYER, f"@{found}/flags", "-o", "by-hand.vmfb"])
    for module in "by-hand.vmfb", found / "best.vmfb":
        ws.run("run", "host", module, "--input", "1x256xf32=1", "--input", "256x128xf32=2", "--expect", "1x128xf32=512", *BRIEF)

    ws.run("run", "host", LAYER, "--tuned", *words[-2:])
    tuned, again = search_of(ws, job)[0], results(ws)[-1]
    assert all(again[key] == tuned[key] for key in ("variant", "flags", "device", "artifact_sha256"))


def test_only_right_code_wins(ws):
    options = choices(ws, coarse=COARSE, unknown="--iree-no-such-flag", crashes=UNROLLED, hangs=WHOLE, good=TILED)
    rules = [slower_without(COARSE[1], 100), slower_without(TILED, 2), f"if {UNROLLED!r} in command: os.kill(os.getpid(), signal.SIGSEGV)", f"if {WHOLE!r} in command: time.sleep(600)"]
    inputs = ws.python("import numpy as np\nrandom = np.random.default_rng(1)\nfor name, shape in ('x', (8, 256)), ('w', (256, 128)): np.save(name, random.normal(size=shape).astype('f'))")
    log = inputs + tune(ws, *options, *paced(ws, *rules), *ONE_THREAD, "--input", "x.npy", "--input", "w.npy", "--candidates", "6")
    result, fates = last_search(ws)
    by_choice = {name.split()[0]: fate for name, fate in fates.items()}
    assert by_choice == {"start": "passed", "coarse=on": "wrong", "unknown=on": "does not compile", "crashes=on": "failed", "hangs=on": "cut short", "good=on": "passed"}
    assert result["search"]["winner"] == "good=on" and COARSE[1] not in winner_file(ws).read_text()
    [kept] = re.findall(r"coarse=on: the check failed: the outputs differ .* \(job (\d+)\)", log)
    assert "largest error" in ws.run("jobs", "log", kept).stdout
    assert "iree-no-such-flag" in log and "timed out after" in log


def test_a_winner_that_fails_in_the_finals_is_out(ws):
    rules = [slower_without(TILED, 9), slower_without(UNROLLED, 2), f"if {TILED!r} in command and turn > 3: sys.exit(3)"]
    log = tune(ws, *choices(ws, tiled=TILED, unrolled=UNROLLED), *paced(ws, *rules), *ONE_THREAD)
    assert "is out, since it did not pass again" in log and last_search(ws)[0]["search"]["winner"] == "unrolled=on"


def test_identical_code_is_measured_once(ws):
    log = tune(ws, *choices(ws, idle=IDLE), *paced(ws), *ONE_THREAD)
    assert "idle=on: the same code as 1\n" in log and not any(IDLE in call for call in ws.calls())
    assert "winner start\ngain none\n" in log


def test_a_gain_within_the_noise_is_none(ws):
    rules = [f"if {TILED!r} in command: ns = 500 if turn % 2 else 1400"]
    log = tune(ws, *choices(ws, tiled=TILED), *paced(ws, *rules), *ONE_THREAD)
    assert "winner start\ngain none beyond the noise\n" in log and TILED not in winner_file(ws).read_text()
    last = ["tiled" if TILED in call else "start" for call in ws.calls()[-16:]]
    assert last == ["tiled", "start"] * 8


def test_flags_that_help_only_together_are_found_from_a_start(ws):
    rules = [f"ns *= [10, 60, 1][({TILED!r} in command) + ({UNROLLED!r} in command)]"]
    log = tune(ws, *choices(ws, ["tiled=on unrolled=on"], tiled=TILED, unrolled=UNROLLED), *paced(ws, *rules), *ONE_THREAD, "--candidates", "2")
    assert "winner base=plain tiled=on unrolled=on\ngain 9.99x" in log


def test_the_start_need_not_compile(ws):
    target = ws.root / "models/host.yaml"
    target.write_text(target.read_text() + "  - --iree-llvmcpu-vector-pproc-strategy=nonsense\n")
    ws.put("space.yaml", "replaces: --iree-llvmcpu-vector-pproc-strategy\n")
    log = tune(ws, "--space", "space.yaml", *BRIEF, *ONE_THREAD)
    assert "winner base=plain\ngain unknown, since the start has no timing: does not compile\n" in log
    ws.run("compile", LAYER, "--target", "host", status=1)
    ws.run("compile", LAYER, "--target", "host", "--tuned")


def test_a_model_that_nothing_compiles(ws):
    ws.put("bad.mlir", "func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {\n  %b = arith.nonsense %a : tensor<4xf32>\n  return %b : tensor<4xf32>\n}\n")
    log = tune(ws, model="bad.mlir", status=1)
    assert "no candidate has passed; the start: does not compile: " in log and "arith.nonsense" in log.splitlines()[-1]
    assert not (ws.root / "tuned").exists()


def test_without_a_reference_there_is_no_search(ws):
    make(ws, "model('dice.onnx', 'dice (float[4] x) => (float[4] y) { r = RandomUniformLike(x) y = Add(x, r) }')")
    assert "the outputs cannot be checked: the model draws random numbers" in tune(ws, "--detach", model="dice.onnx", status=1)
    assert "every candidate is checked" in tune(ws, "--no-check", status=2)
    ws.put("nan.mlir", "func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {\n  %z = arith.subf %a, %a : tensor<4xf32>\n  %b = arith.divf %z, %z : tensor<4xf32>\n  return %b : tensor<4xf32>\n}\n")
    assert re.search("the search cannot go on: .*proves nothing", tune(ws, *BRIEF, model="nan.mlir", status=1))
    assert not (ws.root / "tuned").exists() and not results(ws)


def test_all_compilers_are_searched_against_one_reference(space):
    space.use_releases(RELEASE, OLD_RELEASE)
    log = tune(space, *choices(space), *paced(space, slower_without(f"iree-{OLD_RELEASE}", 2)), *ONE_THREAD)
    result, _ = last_search(space)
    assert f"winner compiler=iree-{OLD_RELEASE}\n" in log and result["compiler"] == OLD_RELEASE
    assert f"compiler: iree-{OLD_RELEASE}\n" in winner_file(space).read_text()
    assert f"with iree-{RELEASE}\n" in tune(space, *choices(space), *BRIEF, *ONE_THREAD, "--build-dir", f"iree-{RELEASE}")

    tune(space, *choices(space), *paced(space, f"if 'iree-{OLD_RELEASE}' in command: sys.exit(1)"), *ONE_THREAD, "--no-cache")
    [failed] = [job for job in space.job()["children"] if (space.state / f"jobs/{job}").exists()]
    [reference] = [command for command in space.job(failed)["commands"] if any("check-reference.vmfb" in word for word in command[1:4]) and "iree-compile" in command[0]]
    assert RELEASE in reference[0]


def test_it_goes_on_from_what_it_knows(ws):
    options = [*choices(ws, broken="--iree-llvmcpu-target-vector-width-in-bytes=8", tiled=TILED, unrolled=UNROLLED), *paced(ws, slower_without(TILED, 2), slower_without(UNROLLED, 3)), *ONE_THREAD]
    first = tune(ws, *options, "--candidates", "3")
    assert "winner tiled=on\n" in first
    second = tune(ws, *options, "--candidates", "1")
    assert "going on from the 3 candidates" in second and "does not compile  " not in second
    assert "winner tiled=on unrolled=on\ngain 6x" in second

    (ws.root / LAYER).write_text((ws.root / LAYER).read_text() + "// changed\n")
    third = tune(ws, *options, "--candidates", "2")
    assert "going on" not in third and "winner tiled=on unrolled=on\n" in third  # the saved winner goes first
    assert "the saved winner stays" in tune(ws, *options, "--candidates", "1", "--afresh")
    assert "tuned" not in last_search(ws)[0]["variant"]
    assert UNROLLED in winner_file(ws).read_text()


def test_a_cancelled_search_leaves_the_best_so_far(ws):
    rules = [slower_without(TILED, 4), f"if {UNROLLED!r} in command: pathlib.Path({str(ws.root)!r}, 'stuck').touch(); time.sleep(600)"]
    job = ws.detach("tune", "host", LAYER, *choices(ws, tiled=TILED, unrolled=UNROLLED), *paced(ws, *rules), *ONE_THREAD)
    eventually(lambda: (ws.root / "stuck").exists() or ws.status(job)["state"] == "done", 120)
    assert "the best so far takes 1.000 us (4x): tiled=on" in ws.status(job)["progress"]
    ws.run("jobs", "cancel", job)
    assert ws.finish(job) == "cancelled" and not ws.processes("pace")
    assert ws.status(job)["gain"] == "4x, from 4.001 us to 1.001 us (not confirmed in turns)" and TILED in winner_file(ws).read_text()
    assert (artifacts(ws, job) / "best.vmfb").exists() and not (ws.state / f"jobs/{job}/scratch").exists()


def test_it_ends_with_its_budget(ws):
    ws.run("run", "host", LAYER, "--check", *BRIEF)  # so that the start is in the cache
    linker = ws.put("linker", "#!/bin/sh\nexec sleep 600\n", 0o755)
    slow = {f"slow{number}": [f"--iree-llvmcpu-embedded-linker-path={linker}", f"--iree-llvmcpu-distribution-size={number + 8}"] for number in range(40)}
    began = time.monotonic()
    log = tune(ws, *choices(ws, **slow), *paced(ws), *ONE_THREAD, "--budget", "20s")
    assert "the budget is spent\nwinner start\n" in log and "cut short" in log
    assert time.monotonic() - began < 200 and not ws.processes("sleep")  # all of them would take hours


def test_nothing_is_compiled_during_a_timing(ws):
    compilers = "[p for p in pathlib.Path('/proc').glob('[0-9]*') if is_compiler(p)]"
    rules = [
        "def is_compiler(p):",
        "    try: return (p / 'comm').read_text() == 'iree-compile\\n' and os.environ['MERLINFS_TEST'].encode() + b'\\0' in (p / 'environ').read_bytes()",
        "    except OSError: return False",
        f"if {compilers}: sys.exit('a compiler runs')",
    ]
    rival = ws.detach("compile", LAYER, "--target", "host", "--sweep", "iree-llvmcpu-distribution-size=8,16,24,32,40,48")
    tune(ws, *choices(ws, tiled=TILED, unrolled=UNROLLED), *paced(ws, *rules), *ONE_THREAD)
    assert ws.finish(rival) == "done" and set(last_search(ws)[1].values()) == {"passed"}


def test_several_models_take_turns_and_each_has_its_winner(ws):
    net = convolution(ws)
    ws.run("tune", "host", net, "--dim", "height=4,6", *choices(ws), *BRIEF, "--threads", "1")
    first, second = sorted((ws.job(child) for child in ws.job()["children"]), key=lambda job: job["started"])
    assert json.loads((ws.state / f"results/{first['id']}.json").read_text())["time"] <= second["started"]
    assert sorted(path.name for path in (ws.root / "tuned").iterdir()) == ["net_host_4.yaml", "net_host_6.yaml"]
    assert "threads: 1\n" in (ws.root / "tuned/net_host_4.yaml").read_text()
    assert {result["check"]["reference"] for result in results(ws)} == {"onnxruntime"}


def test_the_built_in_space_on_qemu(ws):
    """Counts are exact, so this one needs no wrapper."""
    log = tune(ws, "--dim", "height=12", "--candidates", "4", backend="qemu", model=convolution(ws))
    result, fates = last_search(ws)
    assert list(fates)[:2] == ["start", "base=plain convolutions=im2col tiling=dispatch ukernels=all loops=vectorize unrolling=llvm"]
    assert float(re.search(r"^gain ([\d.]+)x", log, re.M)[1]) > 1.5
    assert "+v,+zvl256b" in " ".join(result["flags"]) and "emulated: true" in winner_file(ws).read_text()
    ws.run("run", "qemu", "net.onnx", "--dim", "height=12", "--tuned")
    assert results(ws)[-1]["measurements"] == result["measurements"]
    assert "for height=12" in said(ws.run("compile", "net.onnx", "--target", "spacemit_x60", "--tuned"))
    assert ws.job()["outputs"]["net.vmfb"] == result["artifact_sha256"]
    ws.run("pack", "net.onnx", "--target", "spacemit_x60", "--dim", "height=12", "--tuned")
    assert ws.job()["outputs"]["net.vmfb"] == result["artifact_sha256"]


def test_the_instruction_set_stays_unless_that_is_allowed(ws):
    options = ["--hw", "scalar", *choices(ws, vectors="--iree-llvmcpu-target-cpu-features=+m,+a,+f,+d,+c,+v,+zvl256b")]
    assert "winner start\n" in (log := tune(ws, *options, backend="qemu")) and "it has other vector instructions" in log
    assert "winner vectors=on\n" in tune(ws, *options, "--allow", "instructions", backend="qemu")
    assert "winner start\n" in tune(ws, *options, backend="qemu") and "+v" not in winner_file(ws).read_text()


@pytest.mark.parametrize(
    "words, status, reason",
    [
        (["--budget", "0"], 2, "--budget takes a time"),
        (["--candidates", "0"], 2, "--candidates takes a number from 1"),
        (["--dispatches"], 2, "--dispatches is for one run"),
        (["--sweep", "a=1,2"], 2, "add yours to tuning.yaml"),
        (["--allow", "anything"], 2, "precision"),
        (["--build-dir", f"iree-{RELEASE},iree-0.1"], 1, "iree-0.1"),
        (["--function", "other"], 1, "unknown function 'other'"),
        (["--space", "missing.yaml"], 1, "missing.yaml"),
    ],
)
def test_mistakes_make_no_job(ws, words, status, reason):
    assert reason in tune(ws, *words, "--detach", status=status)
    assert not list(ws.state.glob("jobs/*"))


def test_a_module_cannot_be_tuned_and_a_dry_run_changes_nothing(ws):
    assert "tune takes the model's source" in tune(ws, model=ws.put("m.vmfb", "x"), status=1)
    assert re.search(r"would start from this.*\n# start\n\+ \S+iree-compile ", tune(ws, "--dry-run"))
    assert not ws.state.exists()
