"""`pack`, and its programs when they are run by hand."""

import re

import pytest
from harness import SOURCE

from board.rig import LAYER, artifacts, results, said
from player.rig import ROCC, SCALAR_WITH_LINES, SHORT_VECTORS, chain, compiled, count, last, run, spoil


def by_hand(program, elf):
    """The manual's command line."""
    line = re.search(rf"`({program} [^`]*layer\.elf)`", (SOURCE / "docs/player.md").read_text())[1]
    return [str(elf) if word == "layer.elf" else word for word in line.split()]


def packed(space, *words):
    space.run("pack", *words)
    [elf] = artifacts(space).glob("*.elf")
    return elf


def hashes(printed):
    return re.findall(r"player: hash .*\w", printed)


def imported(space, printed):
    space.run("results", "import", space.put("by-hand.log", printed))
    return last(space)


@pytest.fixture
def tools(space, spike):
    space.env["PATH"] += f":{spike.parent}"
    return space.use_iree()


def test_one_program_runs_by_hand_in_spike_and_qemu_and_is_imported(tools):
    elf = packed(tools, LAYER, "--target", "spacemit_x60", "--dim", "x.0=3", "--dispatches")
    assert elf.read_bytes() == packed(tools, LAYER, "--target", "spacemit_x60", "--dim", "x.0=3", "--dispatches").read_bytes()
    run(tools, "qemu", LAYER, "--dim", "x.0=3")
    expected = count(last(tools))
    logs = [tools.execute(by_hand(program, elf)).stdout for program in ("spike", "qemu-system-riscv64")]
    assert hashes(logs[0]) and hashes(logs[0]) == hashes(logs[1])
    for log in logs:
        result = imported(tools, log)
        assert (result["verdict"], result["model"], result["runtime"], result["shapes"]) == ("passed", "layer", "player", ["3x256xf32", "256x128xf32"])
        assert count(result) == expected and "matmul" in result["dispatches"][0]["name"]
    cut = imported(tools, logs[0][: logs[0].index("player: end")])
    assert cut["verdict"] != "passed" and not cut["measurements"]

    before = len(results(tools))
    tools.run("results", "import", tools.put("two.log", "".join(logs)))
    assert len(list((tools.state / "results").glob("*.json"))) == before + 2


def test_a_packed_program_is_a_program_to_every_backend(tools):
    elf = packed(tools, LAYER, "--target", "spacemit_x60", "--no-outputs")
    for backend in "qemu", "spike":
        assert "player: data" not in run(tools, backend, elf)
    assert count(results(tools)[0]) == count(results(tools)[1])
    run(tools, "host", packed(tools, LAYER, "--target", "host", "--min-time", "0.001"))
    assert (last(tools)["runtime"], last(tools)["measurements"][0]["unit"]) == ("player", "ns")


def test_linux_under_qemu_gives_what_bare_metal_does_and_checks_its_vectors(tools):
    for target, bits in (SHORT_VECTORS, 128), (("--target", "spacemit_x60"), 256):
        bare = tools.execute([word.replace("256b", f"{bits}b") for word in by_hand("spike", packed(tools, LAYER, *target))]).stdout
        elf = packed(tools, LAYER, *target, "--for", "linux", "--min-time", "0.001")
        linux = tools.execute(["qemu-riscv64", "-cpu", f"rv64,v=true,vlen={bits},vext_spec=v1.0", elf]).stdout
        assert hashes(bare) and hashes(linux) == hashes(bare)
    for cpu in "rv64,v=true,vlen=128,vext_spec=v1.0", "rv64,v=false":
        result = imported(tools, tools.execute(["qemu-riscv64", "-cpu", cpu, elf], status=1).stdout)
        assert result["verdict"] == "failed" and "256" in result["fault"]


def test_a_program_that_traps_does_not_exit_with_zero(tools):
    module = compiled(tools, chain(tools), *SCALAR_WITH_LINES)
    elf = packed(tools, spoil(module, lambda word: ROCC))
    for program in "spike", "qemu-system-riscv64":
        result = imported(tools, said(tools.execute(by_hand(program, elf), status=1)))
        assert result["verdict"] == "failed" and "line 9 of chain.mlir" in result["fault"]


def test_the_processor_word_comes_from_the_targets_recipe(tools):
    for words, word in ((), 0x11), (("--processor-word", "1"), 1):
        printed = tools.execute(by_hand("spike", packed(tools, LAYER, *SHORT_VECTORS, *words))).stdout
        assert imported(tools, printed)["processor_word"] == word
    tools.put("build_tools/hardware/typo.yaml", "mode: board\nprocessor_word: ox11\n")
    assert "typo.yaml:2: processor_word" in run(tools, "typo", LAYER, status=1)


def test_what_pack_refuses(tools):
    for words, status, reason in [
        ([LAYER], 2, "--target"),
        (["/bin/true"], 1, "a program already"),
        ([LAYER, "--target", "host", "--for", "bare-metal"], 1, "--for linux"),
        ([LAYER, "--target", "spacemit_x60", "--memory", "1M"], 1, "say so with --memory"),
        ([LAYER, "--target", "spacemit_x60", "--input", "2x3xf32=1", "--input", "256x128xf32=1"], 1, "does not fit"),
    ]:
        assert reason in said(tools.run("pack", *words, status=status)), words
    assert not list(tools.state.glob("jobs/*/scratch")) and not list(tools.state.glob("jobs/*/artifacts/*.elf"))
