"""The importer is what its interpreter loads. Small packages stand in for IREE's and for onnx, in a real environment."""

import os
import shutil
import subprocess

import pytest
from compile.caching import OUT, TOOLS, build, miss_then_hit, never_cached
from harness import STOCK

IMPORT = "from iree.compiler.tools.import_onnx.__main__ import _cli_main\n"
MAIN = "if __name__ == '__main__':\n    {}\n    sys.exit(_cli_main())\n"
OLD_PIP = "# -*- coding: utf-8 -*-\nimport re\nimport sys\n" + IMPORT + MAIN.format(r"sys.argv[0] = re.sub(r'(-script\.pyw|\.exe)?$', '', sys.argv[0])")
CONDA = OLD_PIP.replace("pyw|", "pyw?|").replace(IMPORT, f"\n{IMPORT}\n")
NEW_PIP = "import sys\n" + IMPORT + MAIN.format("sys.argv[0] = sys.argv[0].removesuffix('.exe')")
UV = "import sys\n" + IMPORT + MAIN.format('if sys.argv[0].endswith("-script.pyw"):\n        sys.argv[0] = sys.argv[0][:-11]\n    elif sys.argv[0].endswith(".exe"):\n        sys.argv[0] = sys.argv[0][:-4]')
THREE_LINES = "#!/bin/sh\n'''exec' {} \"$0\" \"$@\"\n' '''\n"

IMPORTER = """
import onnx, sys
def _cli_main():
    open(sys.argv[-1], "w").write(f"// {onnx.convert()}\\n")
"""

UPSAMPLE = """
import numpy, onnx
from onnx import helper, numpy_helper, TensorProto
value = lambda name, side: helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, side, side])
scales = numpy_helper.from_array(numpy.array([1, 1, 2, 2], numpy.float32), "scales")
graph = helper.make_graph([helper.make_node("Upsample", ["x", "scales"], ["y"], mode="linear")], "m", [value("x", 2)], [value("y", 4)], [scales])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 9)], ir_version=7), "models/m/m.onnx")
"""


def install_onnx(space, version, at=None):
    """As in the real one, no source holds the version."""
    at = at or space.packages
    for record in at.glob("onnx-*.dist-info"):
        shutil.rmtree(record)
    space.put(at / f"onnx-{version}.dist-info/METADATA", f"Name: onnx\nVersion: {version}\n")
    space.put(at / "onnx/__init__.py", "import importlib.metadata, numpy\nconvert = lambda: importlib.metadata.version('onnx') + numpy.MARK\n")


@pytest.fixture
def ws(space):
    space.use_standin().put("models/m/m.onnx", "a model")
    space.sh("/usr/bin/python3 -m venv --without-pip .venv")
    space.packages = next(space.root.glob(".venv/lib/*/site-packages"))
    space.put(space.packages / "iree/compiler/tools/import_onnx/__main__.py", IMPORTER)
    space.put(space.packages / "numpy.py", "MARK = ''")
    install_onnx(space, "1.22.0")
    space.put(".venv/bin/iree-import-onnx", f"#!{space.root}/.venv/bin/python\n{OLD_PIP}", 0o755)
    return space


def imported(space):
    return (space.root / OUT / "m.mlir").read_text()


@pytest.mark.parametrize("text", [
    "#!{}/python\n" + OLD_PIP,
    "#!{}/python3 -s\n" + NEW_PIP,
    "#!/usr/bin/env python3\n" + CONDA,
    THREE_LINES.format('"{}/python"') + OLD_PIP,
    THREE_LINES.format("\"$(dirname -- \"$(realpath -- \"$0\")\")\"/'python'") + UV,
])
def test_another_onnx_is_a_miss(ws, text):
    ws.put(".venv/bin/iree-import-onnx", text.replace("{}", f"{ws.root}/.venv/bin"), 0o755)
    ws.env["PATH"] = f"{ws.root}/.venv/bin:{ws.env['PATH']}"
    miss_then_hit(ws)
    assert ws.job()["tools"]["iree-import-onnx"]["packages"]["onnx"] == "1.22.0"
    install_onnx(ws, "1.24.0")
    assert "the importer's onnx changed" in miss_then_hit(ws) and imported(ws) == "// 1.24.0\n"
    assert ws.job()["tools"]["iree-import-onnx"]["packages"]["onnx"] == "1.24.0"


def test_an_edit_to_any_package_that_it_loads(ws):
    miss_then_hit(ws)
    ws.put(ws.packages / "numpy.py", "from more import MARK")
    ws.put(ws.packages / "more.py", "MARK = ' a'")
    assert "the importer's numpy changed" in miss_then_hit(ws)
    ws.put(ws.packages / "more.py", "MARK = ' bb'")
    assert "the importer's more changed" in miss_then_hit(ws) and imported(ws) == "// 1.22.0 bb\n"
    ws.put(ws.packages / "unrelated.py", "")
    assert build(ws) == "hit"


@pytest.mark.parametrize("how", ["PYTHONPATH", "pth", "beside"])
def test_an_onnx_that_comes_first_on_the_path(ws, how):
    first = ws.root / (".venv/bin" if how == "beside" else "first")
    if how == "PYTHONPATH":
        ws.env["PYTHONPATH"] = "first"  # which is not there yet
    miss_then_hit(ws)
    install_onnx(ws, "1.99", first)
    if how == "pth":
        ws.put(ws.packages / "first.pth", f"import sys; sys.path.insert(0, '{first}')\n")
    assert "the importer's onnx changed" in miss_then_hit(ws) and imported(ws) == "// 1.99\n"


def test_a_wrapper_around_it(ws):
    launcher = ws.root / ".venv/bin/iree-import-onnx"
    ws.put(f"{TOOLS}/iree-import-onnx", f'#!/bin/sh\nexec {launcher} "$@"\n', 0o755)
    miss_then_hit(ws)
    install_onnx(ws, "1.24.0")
    assert "the importer's onnx changed" in miss_then_hit(ws)
    launcher.write_text(launcher.read_text().replace("import sys\n", "import sys\nopen('models/m/m.onnx')\n"))
    build(ws)
    assert "what its line 5 does cannot be told" in never_cached(ws)


def test_one_that_prints_an_error_has_failed(ws):
    ws.put(ws.packages / "numpy.py", "import logging\nlogging.warning('error: is only a word here')\nMARK = ''")
    miss_then_hit(ws)
    ws.put(ws.packages / "numpy.py", "import logging\nlogging.error('a tensor was left out')\nMARK = '!'")
    build(ws, status=1)
    assert "a tensor was left out" in ws.status()["error"] and imported(ws) == "// 1.22.0\n"


def test_weights_that_are_a_fifo(ws):
    ws.put("models/m/m.onnx", b"\x0a\x08location\x12\x05w.bin")
    os.mkfifo(ws.root / "models/m/w.bin")
    build(ws, status=1)
    assert "w.bin is a FIFO" in ws.status()["error"]


def test_one_that_hangs_while_it_loads_can_be_cancelled(ws):
    ws.put(ws.packages / "numpy.py", "import time\nopen('m.started', 'w').write('1')\ntime.sleep(1000)")
    ws.detach("compile", "models/m", "--target", "host")
    ws.started()
    ws.run("jobs", "cancel", "last")
    assert ws.finish() == "cancelled"


def test_the_workspaces_own_comes_before_a_stock_one(ws):
    build(ws.use_iree())
    assert ws.job()["tools"]["iree-import-onnx"]["from"] == ".venv"


@pytest.mark.slow
def test_two_real_releases_of_onnx(space):
    space.use_iree().put("models/m/README", "")
    space.execute([STOCK / "bin/python", "-c", UPSAMPLE])
    space.env["PYTHONPATH"] = str(space.root / "first")
    for version, is_right in ("1.22.0", False), ("1.24.0", True):
        shutil.rmtree(space.root / "first", ignore_errors=True)
        subprocess.run([STOCK / "bin/pip", "install", "-q", "--no-compile", "--no-deps", "--target", space.root / "first", f"onnx=={version}", "typing_extensions"], check=True)
        miss_then_hit(space)
        assert ("asymmetric" in imported(space)) == is_right
        assert space.job()["tools"]["iree-import-onnx"]["packages"]["onnx"] == version


def test_setup_pins_onnx(space):
    assert "onnx==1.24.0" in space.run("setup", "iree", "--dry-run").stdout


@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "raise MemoryError", "print('std::bad_alloc', file=sys.stderr); os.abort()"])
def test_a_conversion_that_lacks_memory_is_not_left_out(ws, ending):
    """The import that would follow, of the old opset, would stay in the cache."""
    ws.put("models/m/m.onnx", b"\x08\x07\x3a\x03\x12\x01g\x42\x02\x10\x0b")  # an empty graph of opset 11
    ws.put(ws.packages / "numpy.py", f"import os, sys\nMARK = ''\nif '--opset-version' in sys.argv: {ending}")
    build(ws, status=1)
    assert "cannot be converted" not in ws.run("jobs", "log").stdout and ws.status()["exit"] == "1"
