import json

from harness import SOURCE, eventually

CONTRIB = SOURCE / "contrib"


def start(space, *argv):
    """Gives a function that reads what it has printed."""
    log = space.base / "printed"
    with open(log, "w") as out:
        space.spawn([CONTRIB / argv[0], *argv[1:]], stdout=out, stderr=out)
    return log.read_text


def test_recompile_on_save(tree):
    model = tree.put("models/it's mine/m.mlir", "// one\n")
    printed = start(tree, "recompile-on-save", tree.mnt, "spacemit_x60", model, "--hw", "scalar")
    eventually(lambda: printed() == "done\n")
    tree.put("models/it's mine/other.mlir", "// not this one\n")
    tree.put("models/it's mine/m.mlir~", "// sh: echo 'error: no such op'; exit 1\n").rename(model)
    eventually(lambda: "no such op" in printed())
    model.write_text("// three\n")
    eventually(lambda: printed().endswith("\ndone\n"))
    assert next(tree.mnt.glob("compile/spacemit_x60/out/spacemit_x60_scalar_m*")).joinpath("m.vmfb").read_text().startswith("// three")
    assert len(tree.calls()) == 3


def test_recompile_on_save_says_why_it_cannot_watch(tree):
    broken = tree.put("bin/inotifywait", "#!/bin/sh\necho 'upper limit on inotify watches reached' >&2; exit 1\n", 0o755)
    done = tree.execute([CONTRIB / "recompile-on-save", tree.mnt, "host", tree.model()], env={"PATH": f"{broken.parent}:/usr/bin:/bin"}, status=1)
    assert "upper limit" in done.stderr


def test_notify_bitstream(tree):
    printed = start(tree, "notify-bitstream", tree.mnt, "echo", "NEWS")
    eventually(lambda: tree.processes("tail"))
    first = tree.write("compile/host/in", tree.gated(then="exit 1"))
    job = tree.write("chipyard/saturn_opu_u250/build-bitstream", f"--after {first}")
    tree.open_gate()
    assert eventually(printed).startswith(f"NEWS job {job} failed: chipyard build-bitstream saturn_opu_u250")
    assert printed().count("\n") == 1


def test_the_makefile(tree):
    make = lambda *words, **options: tree.execute(["make", "-sj4", "-f", CONTRIB / "models.mk", f"MOUNT={tree.mnt}", "TARGET=spacemit_x60", *words], **options)
    for name in "abc":
        tree.model(name)
    make()
    for name in "abc":
        assert (tree.root / f"out/spacemit_x60/{name}/{name}.vmfb").read_text().startswith(f"// {name}\n")
    assert make().stdout == "" and len(tree.calls()) == 3
    assert make("OPTIONS=--hw scalar").stdout.count("\n") == 3
    assert "did you mean 'scalar'" in make("OPTIONS=--hw scalr", status=2).stderr
    tree.model("b", "echo 'error: no such op'; exit 1")
    assert "no such op" in make(status=2).stderr


def test_check_regressions(tree):
    """The real program is timed; its past is then edited, so that no load can change the answer."""
    program = tree.put("my program", open("/usr/bin/true", "rb").read(), 0o755)
    check = lambda status: tree.execute([CONTRIB / "check-regressions", tree.mnt, "host", program], status=status)

    def pretend_that_it_took(nanoseconds):
        for path in (tree.state / "results").iterdir():
            result = json.loads(path.read_text())
            result["measurements"][0]["mean"] = nanoseconds
            path.write_text(json.dumps(result))

    check(0)
    pretend_that_it_took(1e12)
    assert check(0).stdout == ""
    pretend_that_it_took(10)
    assert check(1).stderr.startswith("merlinfs: job 3: my program default is ")
    program.write_bytes(open("/usr/bin/false", "rb").read())
    assert "state failed" in check(1).stderr
    program.unlink()
    assert "my program" in check(1).stderr


def checkout(space):
    space.use_standin().put("merlin", "#!/bin/sh\necho old\n", 0o755)
    for name in "merlin", "compile", "setup", "utils":
        space.put(f"tools/{name}.py", f"print('old {name}')\n")
    del space.env["MERLIN_ROOT"]
    return lambda: {path: (path.read_bytes(), path.stat().st_mode) for path in space.root.rglob("*") if path.is_file()}


def test_the_drop_in_runs_merlinfs(space):
    checkout(space)
    space.execute([CONTRIB / "drop-in", space.root])
    model = space.root / space.model()
    for job, program in enumerate(([space.root / "merlin", "compile"], ["python3", "ws/tools/merlin.py", "compile"], ["python3", "ws/tools/compile.py"]), 1):
        space.execute([*program, model, "--target", "host"], cwd=space.base)
        assert (space.state / f"jobs/{job}/artifacts/m.vmfb").exists()
    assert "--target" in space.execute(["python3", "tools/compile.py", model], status=2).stderr
    assert space.execute(["python3", "tools/utils.py"]).stdout == "old utils\n"
    assert "not on PATH" in space.execute(["python3", "tools/setup.py"], env={"PATH": "/usr/bin"}, status=1).stderr


def test_the_drop_in_loses_nothing(space):
    files = checkout(space)
    before = files()
    for options in [], [], ["--undo"], ["--undo"]:
        space.execute([CONTRIB / "drop-in", *options, space.root])
    assert files() == before

    space.execute([CONTRIB / "drop-in", space.root])
    space.put("tools/compile.py", "edited\n")
    space.execute([CONTRIB / "drop-in", "--undo", space.root])
    assert (space.root / "tools/compile.py").read_text() == "edited\n"
    assert (space.root / ".merlin-python/tools/compile.py").read_text() == "print('old compile')\n"
    assert "not a Merlin checkout" in space.execute([CONTRIB / "drop-in", space.home], status=1).stderr


def test_no_commit_takes_the_drop_ins_stubs(space):
    checkout(space)
    space.sh("git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm all")
    space.execute([CONTRIB / "drop-in", space.root])
    assert space.sh("git add -A && git status --short").stdout == ""
    space.execute([CONTRIB / "drop-in", "--undo", space.root])
    space.put("tools/compile.py", "edited\n")
    assert space.sh("git status --short").stdout == " M tools/compile.py\n"
