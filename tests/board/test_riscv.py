"""Real RISC-V code, under qemu: on a board, and on the backend `qemu`."""

import platform
import subprocess

from harness import pairs

from board.rig import LAYER, artifacts, results

QEMU = "/usr/bin/qemu-riscv64"
SOURCE = r"""
#include <stdio.h>
int main(int count, char **words) {
    long bytes;
    __asm__ volatile("csrr %0, vlenb" : "=r"(bytes));
    return fprintf(fopen("answer", "w"), "%s %ld", words[1], 8 * bytes) < 0;
}
"""


def program(space, vlen):
    path = space.root / f"needs{vlen}"
    subprocess.run(["riscv64-linux-gnu-gcc", "-static", f"-march=rv64gcv_zvl{vlen}b", "-xc", "-", "-o", path], input=SOURCE, text=True, check=True)
    return path


def emulate(board, vlen, **settings):
    cpu = f"v=true,vlen={vlen},vext_spec=v1.0" if vlen else "v=false"
    return board.configure(wrapper=f"{QEMU} -cpu rv64,{cpu}", target="", **settings)


def test_a_static_program_on_a_board(any_board):
    space = any_board.space
    emulate(any_board, 512).run(program(space, 256), "--", "a b")
    assert (artifacts(space) / "answer").read_text() == "a b 512"
    assert results(space)[0]["hardware"]["vector_bits"] == 512


def test_a_board_refuses_what_it_cannot_run(board):
    space = board.space
    assert f"is built for riscv64, but spacemit_x60 is {platform.machine()}" in board.refuses(program(space, 256))
    assert "wrong numbers" in emulate(board, 128).refuses("needs256")
    assert "vectors of 256 bits, but those of spacemit_x60 have 128" in board.refuses(LAYER, "--hw", "RVV")
    assert "wrong numbers" in board.refuses(artifacts(space) / "layer.vmfb")
    assert pairs(space.run("backend", "check", "spacemit_x60", status=1).stdout)["vectors"] == "RVV, 128 bits"
    assert "has none" in emulate(board, 0).refuses("needs256")
    assert f"iree-benchmark-module is built for {platform.machine()}" in board.refuses(LAYER, "--hw", "scalar")
    assert not results(space)


def test_qemu_runs_a_program_with_its_vector_length_and_no_timings(iree):
    iree.sh("echo 'vlen 1024' > $M/backends/qemu/config")
    assert iree.wait(iree.write("backends/qemu/run", f"{program(iree, 256)} -- x")) == "done"
    assert (artifacts(iree) / "answer").read_text() == "x 1024"
    assert [(result["verdict"], result["measurements"]) for result in results(iree)] == [("passed", [])]


def test_qemu_refuses_at_once(iree):
    assert "128, 256" in iree.refused("backends/qemu/config", "vlen 100")
    iree.run("backend", "config", "qemu", "vlen=128", "runtime=build")
    assert "wrong numbers" in iree.refused("backends/qemu/run", f"{LAYER} --hw RVV")
    assert "wrong numbers" in iree.refused("backends/qemu/run", program(iree, 256))
    assert "has no iree-run-module" in iree.refused("backends/qemu/run", f"{LAYER} --hw scalar")
    assert "--runtime player" in iree.refused("backends/qemu/run", f"{LAYER} --dispatches")
    assert "but qemu is riscv64" in iree.refused("backends/qemu/run", "/bin/true")
    assert "is a script" in iree.refused("backends/qemu/run", iree.put("go.sh", "#!/bin/sh\n").name)
