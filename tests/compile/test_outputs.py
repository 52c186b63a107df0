"""What a compile does to the files around it."""

import os

import pytest
from harness import eventually

HOST = ["--target", "host"]


def contents(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("ending", ["rm -f $output; exit 1", "echo half >$output; kill -9 $$", "exit 0", "echo \"'+x' is not a recognized feature for this target\""])
def test_a_failed_compile_leaves_the_previous_output(tree, ending):
    tree.wait(tree.write("compile/host/in", f"{tree.model()} --dump-artifacts"))
    out = tree.root / "build/compiled_models/m/host_m"
    before = contents(out)
    assert tree.wait(tree.write("compile/host/in", f"{tree.model(script=ending)} --dump-artifacts")) == "failed"
    assert contents(out) == before and os.readlink(tree.mnt / "compile/host/out/host_m").endswith("/1/artifacts")


@pytest.mark.parametrize("path, option", [("m.mlir", "--tracy"), ("benchmarks/mine.py", "--dump-artifacts")])
def test_a_users_own_file_is_never_replaced(space, path, option):
    own = space.use_standin().put(f"mine/{path}", "precious")
    assert "not a file that merlinfs wrote" in space.run("compile", space.model(), *HOST, "--output-dir", "mine", option, status=1).stderr
    assert own.read_text() == "precious"


def test_our_own_copy_is_refreshed_unless_it_was_edited(space):
    for script in ": one", ": two":
        space.use_standin().run("compile", space.model(script=script), *HOST, "--output-dir", "out", "--dump-artifacts")
    assert ": two" in (space.root / "out/m.vmfb").read_text()
    space.put("out/m.mlir", "// by hand\n")
    assert "--reuse-imported-mlir" in space.run("compile", "models/m", *HOST, "--output-dir", "out", status=1).stderr
    space.run("compile", "models/m", *HOST, "--output-dir", "out", "--reuse-imported-mlir")
    assert "by hand" in (space.root / "out/m.vmfb").read_text()


def test_our_own_copy_is_known_after_the_workspace_has_moved(space):
    space.use_standin().run("compile", space.model(), *HOST, "--output-dir", "out")
    eventually(lambda: not space.processes())
    moved = space.neighbour()
    space.root.rename(moved.root)
    moved.run("compile", moved.model(script=": two"), *HOST, "--output-dir", "out")
    assert ": two" in (moved.root / "out/m.vmfb").read_text()


def test_many_edits_leave_no_more_files_and_failures_keep_our_copy_ours(space):
    def compile(number, status):
        space.run("compile", space.model(script=f"[ {status} = 0 ] || exit 1; : {number}"), "--target", "host", status=status)
        return len(os.listdir(space.state / "claims"))

    space.use_standin()
    assert len({compile(number, status) for number, status in enumerate([0, 0, 1, 1, 1, 1, 1, 1, 0])}) == 1


def test_output_beside_the_source(space):
    source = space.root / space.use_standin().model()
    before = source.stat()
    space.run("compile", source, *HOST, "--output-dir", source.parent)
    assert source.stat().st_ino == before.st_ino and sorted(os.listdir(source.parent)) == ["m.mlir", "m.vmfb"]


def test_without_a_compiler_the_error_names_the_command(space):
    assert "merlinfs setup iree" in space.run("compile", space.model(), *HOST, status=1).stderr
    assert "--profile full-plugin" in space.run("compile", space.model(), "--target", "gemmini_mx", status=1).stderr
    assert "--iree-version 3.11.0" in space.run("compile", "models/m", *HOST, "--build-dir", "iree-3.11.0", status=1).stderr
    assert "compiler none" in space.run("targets", "status", "host").stdout


@pytest.mark.parametrize("path, option", [("benchmarks/timings.csv", "--build-benchmarks"), ("m_flow.mlir", "--compile-to=flow")])
def test_a_file_added_to_our_outputs_is_not_lost(space, path, option):
    words = ["compile", space.use_standin().model(), *HOST, "--output-dir", "out", option]
    space.run(*words)
    space.run(*words, "--no-cache")
    own = space.put(f"out/{path}", "precious")
    assert path in space.run(*words, status=1).stderr and own.read_text() == "precious"


def test_a_lost_job_puts_the_previous_output_back(space):
    space.use_standin().run("compile", space.model(), *HOST)
    before = contents(space.root / "build/compiled_models")
    space.detach("compile", space.gated(), *HOST)
    space.started()
    space.kill("merlinfs-job")
    assert space.finish() == "lost" and contents(space.root / "build/compiled_models") == before


def test_links_tell_models_of_one_name_apart(tree):
    tree.put("a/model.mlir", "// a\n")
    tree.put("b/model.mlir", "// b\n")
    tree.wait(tree.write("compile/host/in", "a/model.mlir b/model.mlir"))
    tree.wait(tree.write("compile/host/in", "a/model.mlir --compile-to flow"))
    assert sorted(os.listdir(tree.mnt / "compile/host/out")) == ["host_model@a", "host_model@b", "host_model_flow@a"]


def test_edits_to_the_staged_model_are_not_lost(space):
    staged = space.use_standin().put("build/compiled_models/m/host_m/m.mlir", "// as Merlin left it\n")
    space.run("compile", space.model(script="exit 1"), *HOST, status=1)
    space.run("compile", space.model(), *HOST)
    staged.write_text("// by hand\n")
    for _ in range(2):
        assert "--reuse-imported-mlir" in space.run("compile", "models/m", *HOST, status=1).stderr
        space.run("compile", "models/m", *HOST, "--reuse-imported-mlir")
        assert "by hand" in staged.with_suffix(".vmfb").read_text()
    staged.unlink()
    space.run("compile", "models/m", *HOST)


def test_an_edited_dump_that_a_flag_names_is_not_replaced(space):
    words = ["compile", space.use_standin().model(), *HOST, "--dump-artifacts"]
    edited = space.put("build/compiled_models/m/host_m/sources/d0.mlir", "// by hand\n")
    words.append("--iree-compile-arg=--iree-hal-substitute-executable-sources-from=build/compiled_models/m/host_m/sources/")
    assert "copy it elsewhere" in space.run(*words, status=1).stderr
    space.run(*words, "--label", "edited")
    assert edited.read_text() == "// by hand\n"


def test_a_directory_with_the_modules_name_is_not_replaced(space):
    own = space.use_standin().put("out/m.vmfb/notes", "precious")
    space.run("compile", space.model(), *HOST, "--output-dir", "out", status=1)
    assert own.read_text() == "precious"


def test_a_byte_order_mark_that_cannot_be_left_out_is_named(space):
    space.use_standin().put("m/m.mlir", "\ufeff// m\n")
    assert "byte order mark" in space.run("compile", "m", *HOST, "--output-dir", "m", status=1).stderr


def test_half_an_import_is_not_taken_for_an_edit(space):
    script = '#!/bin/sh\necho "// half" >"$5"\nif [ -e slow ]; then echo $$ >m.started; exec sleep 600; fi\necho "// whole" >>"$5"\n'
    space.use_standin().put("build/host-vanilla-release/tools/iree-import-onnx", script, 0o755)
    words = ["compile", space.put("m/m.onnx", "model"), *HOST, "--no-cache"]
    space.run(*words)
    (space.root / "build/compiled_models/m/host_m/m.mlir").unlink()
    space.put("slow", "")
    space.detach(*words)
    space.started()
    space.kill("merlinfs-job")
    assert space.finish() == "lost"
    (space.root / "slow").unlink()
    space.run(*words)
