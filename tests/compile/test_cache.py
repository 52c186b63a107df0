"""Every hidden input must cause a miss, and nothing else may."""

import os
import shutil
import subprocess

import pytest
from compile.caching import OUT, TOOLS, build, flag, library, miss_then_hit, never_cached, program
from harness import eventually, pairs


@pytest.fixture
def ws(space):
    space.use_standin().model()
    return space


def disk_use(*paths):
    return int(subprocess.run(["du", "-scB1", *paths], capture_output=True, text=True).stdout.splitlines()[-1].split()[0])


def test_a_hit_gives_every_file_and_the_warnings(ws):
    ws.model(script='echo "$input:1:1: warning: odd"')
    assert "first time" in build(ws, "--build-benchmarks")
    made = ws.job()["outputs"]
    shutil.rmtree(ws.root / OUT)
    assert build(ws, "--build-benchmarks") == "hit" and len(ws.calls()) == 3
    assert ws.job()["outputs"].keys() == made.keys() and all((ws.root / OUT / name).exists() for name in made)
    assert f"{ws.root}/{OUT}/m.mlir:1:1: warning: odd" in ws.run("jobs", "log").stdout
    assert pairs(ws.run("cache", "status").stdout)["hits"] == "3"


def test_workspaces_share_it_except_for_debug_builds(ws):
    other = ws.neighbour().use_standin()
    other.model()
    for space in ws, other:
        space.put("spec.mlir", "spec")
    spec = lambda space: flag(f"--iree-codegen-tuning-spec-path={space.root}/spec.mlir")  # noqa: E731
    assert [build(ws, spec(ws)) == "hit", build(other, spec(other)) == "hit"] == [False, True]
    miss_then_hit(ws, "--tracy")
    miss_then_hit(other, "--tracy")


def test_two_jobs_that_need_the_same_step_run_it_once(ws):
    ws.run("jobs", "slots", "4")
    ws.gated()
    first = ws.detach("compile", "models/m", "--target", "host", "--label", "a")
    ws.started()
    second = ws.detach("compile", "models/m", "--target", "host", "--label", "b")
    eventually(lambda: "same files" in ws.status(second).get("waiting", ""))
    ws.open_gate()
    assert ws.finish(first) == ws.finish(second) == "done" and len(ws.calls()) == 1


def test_an_edit_that_keeps_size_and_time(ws):
    path = ws.root / "models/m/m.mlir"
    os.utime(path, (1, 1))
    assert build(ws) != "hit" == build(ws)
    path.write_text("// n\n")
    os.utime(path, (1, 1))
    assert build(ws) == "compile: the model changed"


def test_edits_within_a_clock_tick(tree):
    tree.put("m/m.mlir", "// 099\n")
    miss_then_hit(tree, model="m")
    for number in range(100, 160):
        tree.put("m/m.mlir", f"// {number}\n")
        job = tree.write("compile/host/in", "m")
        assert tree.wait(job) == "done" and tree.read(f"jobs/{job}/artifacts/m.vmfb").startswith(f"// {number}\n")


def test_an_edit_to_the_model_during_the_compile(ws):
    ws.detach("compile", ws.gated(), "--target", "host")
    ws.started()
    first = (ws.root / "models/m/m.mlir").read_text()
    ws.put("models/m/m.mlir", "// second\n")
    ws.open_gate()
    assert ws.finish() == "done" and miss_then_hit(ws) == "compile: the model changed"
    ws.put("models/m/m.mlir", first)
    assert build(ws) == "hit" and (ws.root / OUT / "m.vmfb").read_text().startswith(first)


def test_an_edit_during_the_compile_even_if_undone(ws):
    ws.put("spec.mlir", "spec")
    words = ["compile", ws.gated(), "--target", "host", flag("--iree-codegen-tuning-spec-path=spec.mlir")]
    ws.detach(*words)
    ws.started()
    ws.put("spec.mlir", "spec")
    ws.open_gate()
    assert ws.finish() == "done" and "an input changed while this ran" in ws.run("jobs", "log").stdout
    ws.run(*words)
    assert len(ws.calls()) == 2
    ws.run(*words)
    assert ws.status()["cache"] == "hit"


@pytest.mark.parametrize(
    "text, path",
    [
        ("--iree-codegen-tuning-spec-path=spec.mlir", "spec.mlir"),
        ("--iree-codegen-transform-dialect-library=a dir/lib.mlir@entry", "a dir/lib.mlir"),
        ("--iree-opt-import-parameters=scope=p.irpa", "p.irpa"),
        ("--iree-link-bitcode=x86_64=one.bc,two.bc", "two.bc"),
        ("--iree-hal-executable-object-search-path=objects", "objects/deep/kernel.o"),
        ("--iree-fork-table=table.csv", "table.csv"),
        ("@outer.txt", "inner.txt"),
        ("@flags.txt", "spec.mlir"),
    ],
)
def test_files_that_flags_name(ws, text, path):
    ws.put("outer.txt", "@inner.txt\n")
    ws.put("flags.txt", "\ufeff--iree-codegen-tuning-spec-path=spec.mlir\r\n--a\r\n")
    ws.put(path, "--one")
    assert build(ws, flag(text)) != "hit" == build(ws, flag(text))
    ws.put(path, "--two")
    assert "the file" in build(ws, flag(text))


@pytest.mark.parametrize(
    "word",
    [flag("--iree-opt-export-parameters=p.irpa"), flag("--iree-hal-dump-executable-sources-to=s"), flag("--iree-hal-preprocess-executables-with=cat"), flag("--mlir-timing"), flag("--fork-thing=a/b"), "--dump-compilation-phases-to=ph"],
)
def test_flags_whose_files_cannot_be_known(ws, word):
    miss_then_hit(ws)
    never_cached(ws, word)
    assert len(ws.calls()) == 3


def test_an_unknown_flag_that_writes_a_file(ws):
    ws.model(script="echo report >extra")
    miss_then_hit(ws, flag("--fork-report=none"))
    assert "hit" not in [build(ws, flag("--fork-report=extra")) for _ in range(3)]


def test_flags_their_order_and_the_target_file(ws):
    miss_then_hit(ws, flag("--a=1"), flag("--b"))
    assert build(ws, flag("--a=2"), flag("--b")) == "compile: the flag --a changed"
    miss_then_hit(ws, flag("--b"), flag("--a=2"))
    ws.put("models/host.yaml", "generic: [--iree-llvmcpu-target-triple=riscv64]\n")
    assert "this machine's CPU is gone" in build(ws, flag("--b"), flag("--a=2"))


@pytest.mark.parametrize("spelling", ['#hal.executable.object<{path = "kernel.o"}>', '#hal<executable.object <{ path="kernel.o" }>>'])
@pytest.mark.parametrize("padding", [0, 1 << 20])
def test_an_object_that_the_model_names(ws, spelling, padding):
    ws.put("models/m/m.mlir", f"// {spelling}\n" + " " * padding)
    ws.put("kernel.o", "1")
    miss_then_hit(ws)
    ws.put("kernel.o", "2")
    assert build(ws) == "compile: the model's kernel.o changed"


@pytest.mark.parametrize("inside", ['{"path" = "k.o"}', '{ // -> k\n path = "k.o"}', '{path = "k\\2Eo"}'])
def test_an_object_that_is_spelt_oddly(ws, inside):
    miss_then_hit(ws)
    ws.put("models/m/m.mlir", f"#hal.executable.object<{inside}>\n")
    assert "cannot be told" in never_cached(ws)


def test_a_model_that_asks_for_a_pass_that_reads_a_file(ws):
    attribute = 'preprocessing_pipeline = #util.preprocessing_pipeline<"iree-preprocessing-apply-pdl-patterns{patterns-file=p.mlir}">\n'
    ws.put("models/m/m.mlir", f"  // {attribute}")
    miss_then_hit(ws)
    ws.put("models/m/m.mlir", f"// {attribute}{attribute}")
    assert "cannot be told" in never_cached(ws)


def test_an_object_behind_a_linked_directory(ws):
    ws.put("models/m/m.mlir", '// #hal.executable.object<{path = "link/../k.o"}>\n')
    ws.put("k.o", "not this one")
    (ws.root / "link").symlink_to(ws.put("far/away/file", "").parent)
    for content in "12":
        ws.put("far/k.o", content)
        miss_then_hit(ws)


def test_a_rebuilt_library_or_linker_behind_the_same_launcher(ws):
    ws.put("lib.c", '#include <stdio.h>\nint compile(char **argv) { return fprintf(fopen(argv[3], "w"), "%d", V) < 0; }')
    ws.put("main.c", "int compile(char **); int main(int argc, char **argv) { return compile(argv); }")
    make = "mkdir -p elsewhere; cc -shared -fPIC lib.c -o elsewhere/libIREECompiler.so -DV="
    ws.sh(f"{make}1 && cc main.c -Lelsewhere -lIREECompiler '-Wl,-rpath,$ORIGIN/../../../elsewhere' -o {TOOLS}/iree-compile")
    miss_then_hit(ws)
    ws.sh(f"{make}2")
    assert build(ws) == "compile: the compiler's libIREECompiler.so changed" and (ws.root / OUT / "m.vmfb").read_text() == "2"
    program(ws, f"{TOOLS}/iree-lld")
    assert "iree-lld is new" in miss_then_hit(ws)
    ws.sh("mkdir first; cc -shared -fPIC lib.c -o first/libIREECompiler.so -DV=3")
    assert build(ws, env={"LD_LIBRARY_PATH": str(ws.root / "first")}) != "hit" and (ws.root / OUT / "m.vmfb").read_text() == "3"


def test_a_job_that_is_reading_its_compiler_is_not_behind_others(ws):
    ws.put("lib.c", '#include <stdlib.h>\nint ask(void) { return system("echo $$ >m.started; until [ -e m.go ]; do sleep 0.02; done"); }')
    ws.put("main.c", "int ask(void); int main(void) { return ask(); }")
    ws.sh(f"cc -shared -fPIC lib.c -o libIREECompiler.so && cc main.c -L. -lIREECompiler -Wl,-rpath,$PWD -o {TOOLS}/iree-compile")
    ws.detach("compile", "models/m", "--target", "host")
    ws.started()
    assert ws.status()["waiting"] == "for its inputs and tools to be read"
    ws.open_gate()
    ws.finish()


def test_the_environment(ws):
    miss_then_hit(ws)
    assert build(ws, env={"EDITOR": "ed"}) == "hit"
    env = {"IREE_FORK_TABLES": f"{ws.put('a.csv', '1')},{ws.put('b.csv', '1')}"}
    assert "IREE_FORK_TABLES is new" in miss_then_hit(ws, env=env)
    ws.put("b.csv", "2")
    assert build(ws, env=env) == "compile: the compiler's b.csv changed"


@pytest.mark.parametrize("part", ["entries", "objects"])
def test_a_damaged_entry_is_a_miss(ws, part):
    miss_then_hit(ws)
    good = (ws.root / OUT / "m.vmfb").read_bytes()
    for path in (ws.home / ".cache/merlinfs/v1" / part).iterdir():
        path.chmod(0o600)
        path.write_bytes(path.read_bytes()[:-2] + b"xx")
    shutil.rmtree(ws.root / OUT)
    assert "no intact entry" in build(ws) and (ws.root / OUT / "m.vmfb").read_bytes() == good
    assert build(ws) == "hit"


def test_overwriting_an_output_changes_nothing_else(ws):
    build(ws)
    output = ws.root / OUT / "m.vmfb"
    good = output.read_bytes()
    output.write_bytes(b"x" * len(good))
    assert (ws.state / "jobs/1/artifacts/m.vmfb").read_bytes() == good
    assert build(ws) == "hit" and output.read_bytes() == good
    before = output.stat()
    assert build(ws) == "hit" and (output.stat().st_ino, output.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_failures_are_not_cached_and_no_cache_is_obeyed(ws):
    ws.model(script="[ -e fixed ] || exit 1")
    build(ws, status=1)
    ws.put("fixed", "")
    assert build(ws, "--no-cache") is None
    miss_then_hit(ws)
    assert build(ws, "--no-cache") is None and len(ws.calls()) == 4


def test_eviction_and_clear_spare_artifacts(ws):
    ws.run("cache", "limit", "500K")
    for number in range(6):
        ws.model(script=f"yes {number} | head -c 200000 >$output; exit")
        build(ws)
    assert 200_000 < int(pairs(ws.run("cache", "status").stdout)["size_bytes"]) <= 512_000
    assert disk_use(ws.home / ".cache/merlinfs/v1") < 600_000 and build(ws) == "hit"
    ws.run("cache", "clear")
    assert pairs(ws.run("cache", "status").stdout)["size_bytes"] == "0" and build(ws) != "hit"
    assert [(ws.state / f"jobs/{job}/artifacts/m.vmfb").read_text()[0] for job in range(1, 7)] == list("012345")


def test_recompiling_a_large_model_costs_no_disk(space):
    space.use_standin().mount().put("big/big.mlir", "// sh: cp $input $output; exit\n" + "// weights\n" * (90_000_000 // 11))
    space.wait(space.write("compile/host/in", "big"))
    before = disk_use(space.root, space.home)
    assert {space.wait(space.write("compile/host/in", "big")) for _ in range(100)} == {"done"}
    assert disk_use(space.root, space.home) - before < 10_000_000 and len(space.calls()) == 1


def test_an_object_that_a_flags_file_names(ws):
    ws.put("spec.mlir", '#hal.executable.object<{path = "kernel.o"}>')
    spec = flag("--iree-preprocessing-transform-spec-filename=spec.mlir")
    for content in "12":
        ws.put("kernel.o", content)
        assert build(ws, spec) != "hit" == build(ws, spec)
    ws.put("spec.mlir", "#hal.executable.object<{path = #alias}>")
    assert "cannot be told" in never_cached(ws, spec)


def test_a_limit_without_its_unit_does_not_empty_the_cache(ws):
    ws.model()
    build(ws)
    assert "as in 50G" in ws.run("cache", "limit", "50", status=2).stderr and build(ws) == "hit"


@pytest.mark.parametrize("path, text", [
    ("run/epoch=3.irpa", "--iree-opt-import-parameters=models={}"),
    ("models@lab/spec.mlir", "--iree-codegen-transform-dialect-library={}@main"),
    ("lr=1,b=2/a.o", "--iree-hal-substitute-executable-object=models={},other=models"),
])
def test_a_named_file_whose_path_has_a_separator(ws, path, text):
    ws.put(path, "old")
    assert build(ws, flag(text.format(path))) != "hit" == build(ws, flag(text.format(path)))
    ws.put(path, "new")
    assert build(ws, flag(text.format(path))) == f"compile: the file {path} changed"


def test_an_object_that_a_substituted_source_names(ws):
    ws.put("edited/module_d0.mlir", 'objects([#hal.executable.object<{path = "kernels/k.o"}>])')
    ws.put("kernels/k.o", "old")
    words = flag("--iree-hal-substitute-executable-sources-from=edited")
    assert build(ws, words) != "hit" == build(ws, words)
    ws.put("kernels/k.o", "new")
    assert build(ws, words) == "compile: the model's kernels/k.o changed"


@pytest.mark.parametrize("words", [["--iree-preprocessing-transform-spec-filename=spec.txt"], ["--iree-preprocessing-transform-spec-filename", "spec.txt"], ["--iree-codegen-transform-dialect-library", "spec.txt@main"]])
def test_objects_of_a_spec_with_another_extension(ws, words):
    ws.put("spec.txt", 'objects([#hal.executable.object<{path = "k.o"}>])')
    for content in "12":
        ws.put("k.o", content)
        miss_then_hit(ws, *map(flag, words))


@pytest.mark.parametrize("path, words, env", [
    ("build/host-vanilla-release/llvm-project/bin/lld", [], {}),
    ("bin/iree-lld", [], {"PATH": "bin:/usr/bin:/bin"}),
    ("bin/ld.lld", ["--iree-llvmcpu-link-embedded=false"], {"PATH": "{}/bin:/usr/bin:/bin"}),
    ("my tools/link", [], {"IREE_LLVM_EMBEDDED_LINKER_PATH": "'{}/my tools/link'"}),
    ("bin/link", ["--iree-llvmcpu-embedded-linker-path=link"], {"PATH": "{}/bin:/usr/bin:/bin"}),
    ("bin/link", ["--iree-llvmcpu-system-linker-path", "bin/link"], {}),
])
def test_a_rebuilt_linker(ws, path, words, env):
    env = {name: value.format(ws.root) for name, value in env.items()}
    program(ws, path)
    miss_then_hit(ws, *map(flag, words), env=env)
    program(ws, path, 2)
    assert f"the compiler's {os.path.basename(path)} changed" in build(ws, *map(flag, words), env=env)


@pytest.mark.parametrize("path, padding, words", [
    ("models/m/m.mlir", 0, []),
    ("models/m/m.mlir", 300_000, []),
    ("edited/d0.mlir", 0, [flag("--iree-hal-substitute-executable-sources-from=edited")]),
])
def test_a_system_linker_that_the_mlir_asks_for(ws, path, padding, words):
    env = {"PATH": f"{ws.root}/bin:/usr/bin:/bin"}
    for build_number, (embedded, after) in enumerate([("true", "hit"), ("false", "compile: the compiler's ld.lld changed")]):
        ws.put(path, f'// #hal.executable.target<"llvm-cpu", "elf", {{link_embedded = {embedded}}}>\n' + " " * padding)
        program(ws, "bin/ld.lld", 2 * build_number)
        miss_then_hit(ws, *words, env=env)
        program(ws, "bin/ld.lld", 2 * build_number + 1)
        assert build(ws, *words, env=env) == after


def test_linkers_that_the_environment_chooses(ws):
    miss_then_hit(ws, flag("--iree-llvmcpu-link-embedded=false"), env={"ANDROID_NDK": "r26"})
    assert build(ws, flag("--iree-llvmcpu-link-embedded=false"), env={"ANDROID_NDK": "r27"}) == "compile: $ANDROID_NDK changed"
    assert "cannot be told" in never_cached(ws, env={"IREE_LLVM_SYSTEM_LINKER_PATH": "/usr/bin/env ld"})


@pytest.mark.parametrize("words, variable", [
    ([], "{0}/one.so,{0}/a:b/two.so"),
    ([], "./one.so,,two.so"),
    (["--iree-load-plugin=./one.so", "--iree-load-plugin", "a:b/two.so"], ""),
    (["--load=two.so"], ""),
    (["@plugins.txt"], ""),
])
def test_every_plugin_and_what_it_links(ws, words, variable):
    ws.put("plugins.txt", "--iree-load-plugin=a:b/two.so")
    (ws.root / "searched").symlink_to("a:b")
    env = {"IREE_LOAD_PLUGINS": variable.format(ws.root), "LD_LIBRARY_PATH": str(ws.root / "searched")}
    links = [f"-L{ws.root}/lib", "-lpasses", f"-Wl,-rpath,{ws.root}/lib"]
    library(ws, "one.so", 1)
    library(ws, "lib/libpasses.so", 1)
    library(ws, "a:b/two.so", 1, *links)
    miss_then_hit(ws, *map(flag, words), env=env)
    library(ws, "a:b/two.so", 2, *links)
    assert "the compiler's two.so changed" in miss_then_hit(ws, *map(flag, words), env=env)
    library(ws, "lib/libpasses.so", 2)
    assert miss_then_hit(ws, *map(flag, words), env=env) == "compile: the compiler's libpasses.so changed"
    (ws.root / "a:b/two.so").unlink()
    assert "two.so was not found" in never_cached(ws, *map(flag, words), env=env)


def test_a_library_that_is_found_by_the_rpath_of_its_user(ws):
    library(ws, "lib/libdeep.so", 1)
    library(ws, "lib/libnear.so", 1, f"-L{ws.root}/lib", "-ldeep")
    plugin = library(ws, "plugin.so", 1, f"-L{ws.root}/lib", "-lnear", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib")
    miss_then_hit(ws, flag(f"--load={plugin}"))
    library(ws, "lib/libdeep.so", 2)
    assert build(ws, flag(f"--load={plugin}")) == "compile: the compiler's libdeep.so changed"
    (ws.root / "lib/libdeep.so").unlink()
    assert "libdeep.so was not found" in never_cached(ws, flag(f"--load={plugin}"))


@pytest.mark.parametrize("text", [b"'--iree-link-bitcode=a\\ b.bc'", b'--iree-link-bitcode="\\a b.bc" --c=#1', "--iree-link-bitcode='a b.bc'\r\n".encode("utf-16")])
def test_a_flag_file_is_split_as_llvm_splits_it(ws, text):
    ws.put("flags.txt", text)
    for content in "12":
        ws.put("a b.bc", content)
        miss_then_hit(ws, flag("@flags.txt"))


def test_a_file_that_comes_and_goes_during_the_compile(ws):
    ws.put("objects/a.o", "")
    words = flag("--iree-hal-executable-object-search-path=objects")
    ws.model(script="[ -e once ] || { touch once; sleep 0.02; touch objects/b.o; rm objects/b.o; }")
    build(ws, words)
    miss_then_hit(ws, words)


def test_an_object_beside_a_search_path(ws):
    words = flag("--iree-hal-executable-object-search-path=models/m")
    miss_then_hit(ws, words)
    ws.put("models/m/m.mlir", '// #hal.executable.object<{path = "../kernels/k.o"}>\n')
    ws.put("models/kernels/k.o", "1")
    assert "cannot be told" in never_cached(ws, words)


def test_a_job_that_hashes_nothing_leaves_the_cache_alone(space):
    cache = space.base / "untouched"
    space.run("jobs", "prune", "--older-than", "9d", env={"MERLINFS_CACHE": str(cache)})
    assert space.job()["state"] == "done" and not cache.exists()
