"""What a script makes is cached only if every line of the script is understood."""

import pytest
from compile.caching import OUT, TOOLS, build, flag, miss_then_hit, never_cached, program
from harness import STOCK

LAYER = "models/example/layer.mlir"
PLAIN = '#!/bin/sh\nexec {} "$@"\n'


@pytest.fixture
def ws(space):
    space.model()
    program(space, "real")
    return space


def wrap(space, text, path=f"{TOOLS}/iree-compile"):
    return space.put(path, text.replace("{}", str(space.root / "real")), 0o755)


@pytest.mark.parametrize("text", [PLAIN, '#!/bin/bash\n# Ours.\nset -euo pipefail\n\n  "{}" "$@" \n', "#!/bin/sh\nexec '{}' \"$@\""])
def test_a_plain_wrapper_is_followed(ws, text):
    wrap(ws, text)
    miss_then_hit(ws)
    program(ws, "real", 2)
    assert build(ws) == "compile: the compiler's real changed"


@pytest.mark.parametrize("line, text", [
    (2, '#!/bin/sh\nexec {} "$@" $(cat extra)\n'),
    (2, '#!/bin/bash\nexec {} "$@" $(<extra)\n'),
    (2, '#!/bin/sh\nexec {} "$@" @extra\n'),
    (2, '#!/bin/sh\nexec {} "$@" $EXTRA\n'),
    (2, '#!/bin/sh\nread more <extra\nexec {} "$@"\n'),
    (2, '#!/bin/sh\n. /dev/null\nexec {} "$@"\n'),
    (2, '#!/bin/sh\nexport IREE_X=1\nexec {} "$@"\n'),
    (2, '#!/bin/sh\nexec /usr/bin/env {} "$@"\n'),
    (2, '#!/bin/sh\nexec "$MERLIN_ROOT/real" "$@"\n'),
    (2, '#!/bin/sh\nexec ./real "$@"\n'),
    (2, '#!/bin/sh\nexec {}* "$@"\n'),
    (2, '#!/bin/sh\nset -e; cat extra\nexec {} "$@"\n'),
    (3, '#!/bin/sh\n{} "$@"\ncat extra >>"$3"\n'),
    (3, '#!/bin/sh\n{} "$@"\n/bin/true "$@"\n'),
    (1, '#!/usr/bin/env sh\nexec {} "$@"\n'),
    (1, '#!/usr/bin/env -S IREE_X=1 {}\n'.replace("{}", "sh") + 'exec {} "$@"\n'),
    (1, '#!/usr/bin/perl\nexec "{}", @ARGV;\n'),
    (2, '#!/usr/bin/python3\nimport os, sys\nos.execv("{}", sys.argv)\n'),
])
def test_any_other_is_not_cached(ws, line, text):
    ws.put("extra", "--level=0\n")
    wrap(ws, PLAIN)
    miss_then_hit(ws)
    wrap(ws, text)
    assert f"iree-compile is a script, and what its line {line} does cannot be told" in never_cached(ws)


def test_a_script_behind_a_plain_wrapper(ws):
    inner = wrap(ws, PLAIN, "inner")
    wrap(ws, PLAIN.format(inner))
    miss_then_hit(ws)
    wrap(ws, '#!/bin/sh\nexec {} "$@" $(cat extra)\n', "inner")
    ws.put("extra", "--level=3")
    assert "inner is a script" in never_cached(ws) and "--level=3" in (ws.root / OUT / "m.vmfb").read_text()


def test_a_file_that_bash_reads_first(ws):
    wrap(ws, PLAIN.replace("/sh", "/bash"))
    miss_then_hit(ws)
    assert "BASH_ENV" in never_cached(ws, env={"BASH_ENV": "/dev/null"})


@pytest.mark.parametrize("text", ['#!/bin/sh\nexec {} "$@" $(cat extra)\n', '{} "$@" $(cat extra)\n'])
@pytest.mark.parametrize("path, words, env", [
    (f"{TOOLS}/iree-lld", [], {}),
    ("link", [flag("--iree-llvmcpu-embedded-linker-path=./link")], {}),
    ("link", [], {"IREE_LLVM_EMBEDDED_LINKER_PATH": "./link"}),
])
def test_the_same_goes_for_a_linker(ws, text, path, words, env):
    wrap(ws.use_standin(), PLAIN, path)
    miss_then_hit(ws, *words, env=env)
    wrap(ws, text, path)
    assert "is a script" in never_cached(ws, *words, env=env)


def test_a_wrapper_around_pips_launcher(space):
    wrap(space.use_iree(), PLAIN.format(STOCK / "bin/iree-compile"))
    miss_then_hit(space, model=LAYER)
    other = program(space, "other/iree-compile")
    assert "libIREECompiler.so" in miss_then_hit(space, model=LAYER, env={"IREE_TOOL_PATH": str(other.parent)})


def test_a_launcher_that_was_edited_is_run(space):
    edited = (STOCK / "bin/iree-compile").read_text().replace("import sys\n", "import sys\nsys.argv.append('--no-such-flag')\n")
    space.use_iree().put("venv/bin/iree-compile", edited, 0o755)
    (space.root / "venv/lib").symlink_to(STOCK / "lib")
    del space.env["XDG_DATA_HOME"]
    assert "--no-such-flag" in space.run("compile", LAYER, "--target", "host", env={"PATH": f"{space.root}/venv/bin"}, status=1).stderr
