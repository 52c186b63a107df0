import os
import pty
import random
import select
import shutil

import pytest
from harness import SOURCE, eventually
from install.test_reference import commands
from results.samples import store

SHELLS = SOURCE / "fs/reference/shells"


@pytest.fixture
def busy(space):
    space.use_standin().put("models/mine.yaml", "default_hw: narrow\ntargets: {narrow: [--a], wide: [--b]}\n")
    space.put("build_tools/hardware/lab_board.yaml", "name: lab_board\nmode: board\nmerlin: {target: mine}\n")
    for job, model in enumerate(["plain", "a $(b)"], 100):
        store(space, job, model=model)
    space.run("compile", space.model(), "--target", "mine", "--label", "nightly")
    return space


def offers(space, line):
    """None stands for the names of files."""
    done = space.run("--complete", *line.split(" "), status=None)
    assert done.returncode in (0, 1) and not done.stderr
    return None if done.returncode else [row.split("\t")[0] for row in done.stdout.splitlines()]


def test_what_is_offered(busy):
    for line, expected in {
        "comp": ["compile"],
        "jobs re": ["retry", "remove"],
        "compile --tar": ["--target"],
        "compile ": None,
        "compile --target m": ["mine"],
        "compile m.mlir --target=mine --hw ": ["narrow", "wide"],
        "compile --target mine --hw=narrow,w": ["--hw=narrow,wide"],
        "compile --hw wi": ["wide"],
        "compile m.mlir --targ mine --hw ": ["narrow", "wide"],
        "compile --build-dir host-": ["host-vanilla-release"],
        "compile --output-dir ": None,
        "compile --after ": ["1", "last", "nightly"],
        "run la": ["lab_board"],
        "run lab_board ": None,
        "run lab_board m.mlir --hw ": ["narrow", "wide"],
        "recipes status la": ["lab_board"],
        "jobs log ": ["1", "last", "nightly"],
        "build --profile space": ["spacemit"],
        "results compare ": ["plain"],
        "./ws ": None,
    }.items():
        assert offers(busy, line) == expected, line


def test_every_command_and_option_is_offered(space):
    for command in commands(space):
        *before, last = command.split()
        assert last in offers(space, " ".join([*before, ""]))
        usage = space.run(*command.split(), "--help").stdout
        for option in offers(space, f"{command} --") or []:
            assert option == "--help" or option.replace("--no-", "--") in usage.replace("[no-]", "").replace("--no-", "--")
    assert not space.state.exists()


def test_any_words_are_survived(busy):
    draw = random.Random(5)
    odd = ["", "-", "--", "=", "--=", "-o", "--hw", "--hw=", "--target", "--after", ",", "../x", "%s", "\udcff", "last", "mine"]
    names = commands(busy)
    for _ in range(300):
        offers(busy, " ".join(draw.choice(names).split()[: draw.randint(0, 3)] + draw.choices(odd, k=draw.randint(1, 4))))
    assert busy.run("--complete", "jobs", "", env={"MERLIN_ROOT": "/nonexistent"}).stdout.startswith("list")


def start_shell(space, shell):
    if shell == "zsh":
        shutil.copy(SHELLS / "merlinfs.zsh", space.home / "_merlinfs")
        (space.home / ".zshrc").write_text("fpath=(~ $fpath); autoload compinit; compinit -uD; bindkey -e; PS1='ready> '\n")
        return ["zsh", "-d", "-i"]
    if shell == "bash":
        (space.home / "rc").write_text(f". '{SHELLS}/merlinfs.bash'; PS1='ready> '\n")
        return ["bash", "--rcfile", space.home / "rc", "-i"]
    (space.home / ".local/share/fish/generated_completions").mkdir(parents=True)
    return ["fish", "-iC", f"source '{SHELLS}/merlinfs.fish'; function fish_prompt; echo -n 'ready> '; end"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_tab_in_a_real_shell(busy, shell):
    busy.put("my model.mlir", "")
    ours, theirs = pty.openpty()
    process = busy.spawn(["setsid", "-cw", *start_shell(busy, shell)], env={"TERM": "xterm"}, stdin=theirs, stdout=theirs, stderr=theirs)
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text in screen

    eventually(lambda: shows(b"ready>"))
    for number, (typed, expected) in enumerate(
        {
            "comp\t--targ\tmi\t--hw wi\t": "compile|--target|mine|--hw|wide|",
            "compile --target=mi\t--hw=narrow,w\t": "compile|--target=mine|--hw=narrow,wide|",
            "run lab\tmy\t": "run|lab_board|my model.mlir|",
            "jobs lo\tni\t": "jobs|log|nightly|",
        }.items()
    ):
        os.write(ours, f"merlinfs {typed}\x01printf '%s|' >line{number} \r".encode())
        line = busy.root / f"line{number}"
        assert eventually(lambda: not shows(b"\0\0") and line.exists() and line.read_text()) == f"merlinfs|{expected}"
    process.kill()
    process.wait()
    os.close(ours)
    os.close(theirs)
