"""Runs ONNX's backend tests through merlinfs, and adds a line for each to a table.

usage: python onnx_backend.py TABLE WORKERS 'BACKEND [OPTION...]' CASE_DIRECTORY...

The Python is that of a stock release. NumPy judges the outputs that merlinfs saved, and a case that
merlinfs does not pass is tried with that release's tools alone, on this machine. A case that never
reached the player says nothing about it, and is not tried. Cases that the table has are skipped.
"""

import functools
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from iree import _runtime_libs
from iree.compiler import _mlir_libs
from iree.compiler.tools.import_onnx import __main__ as importer
from onnx import helper, numpy_helper

COLUMNS = "case", "merlinfs", "numpy", "by hand", "error"
SECONDS = 120
COMPILE = [
    Path(_mlir_libs.__file__).with_name("iree-compile"),
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
KEEP_F64 = "--iree-input-demote-f64-to-f32=false"
BEST_FIRST = "right", "near", "wrong", "no run", "no compile", "no import"
RUN = [Path(_runtime_libs.__file__).with_name("iree-run-module"), "--device=local-sync"]
NOT_IN_NUMPY = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e4m3fnuz": "f8E4M3FNUZ",
    "float8_e5m2": "f8E5M2",
    "float8_e5m2fnuz": "f8E5M2FNUZ",
    "int4": "i4",
    "uint4": "ui4",
}


def files_of(case, side):
    return sorted(case.glob(f"test_data_set_0/{side}_*.pb"), key=lambda path: int(path.stem.partition("_")[2]))


def load(path, declared):
    """The array in a .pb; or None for a sequence or strings, which IREE's tools do not take."""
    if declared.optional_type.elem_type.HasField("tensor_type"):
        tensor = onnx.OptionalProto.FromString(path.read_bytes()).tensor_value
        declared = declared.optional_type.elem_type
    elif declared.HasField("tensor_type"):
        tensor = onnx.load_tensor(path)
    else:
        return None
    if tensor.data_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
        return None
    array = numpy_helper.to_array(tensor)
    # The files have the bits of a bfloat16 as a uint16.
    if declared.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
        return array.view(helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16))
    return array


def load_case(case):
    graph = onnx.load(case / "model.onnx").graph
    weights = {weight.name for weight in graph.initializer}
    declared = [value for value in graph.input if value.name not in weights]
    inputs = [load(path, value.type) for path, value in zip(files_of(case, "input"), declared)]
    outputs = [load(path, value.type) for path, value in zip(files_of(case, "output"), graph.output)]
    return inputs, outputs


def judge_output(expected, actual):
    """`right` is ONNX's own test. A value near zero is `near` if it is as exact as the largest."""
    if expected is None or expected.shape != actual.shape:
        return "wrong"
    if expected.dtype.kind in "biu":
        return "right" if expected.tobytes() == actual.tobytes() else "wrong"
    rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
    expected, actual = expected.astype(np.complex128), actual.astype(np.complex128)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    for verdict, atol in ("right", 1e-7), ("near", 1e-7 + 1e-5 * largest):
        if np.allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True):
            return verdict
    return "wrong"


def judge(expected, actual):
    verdicts = set(map(judge_output, expected, actual)) if len(expected) == len(actual) else {"wrong"}
    return next(verdict for verdict in ("wrong", "near", "right") if verdict in verdicts)


def error_of(argv):
    """What a program that fails has printed; None if it succeeds."""
    try:
        ended = subprocess.run(argv, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        return b"timeout"
    return ended.stderr if ended.returncode else None


def imports(*words):
    """Runs iree-import-onnx in a fork, which saves the start of Python and survives a crash."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        importer.main(importer.parse_arguments([str(word) for word in words]))
        os._exit(0)
    finally:
        os._exit(1)


def input_option(array, stem):
    if array.dtype.name not in NOT_IN_NUMPY:
        np.save(stem, array)
        return f"--input=@{stem}.npy"
    stem.write_bytes(array.tobytes())
    return "--input=" + "x".join([*map(str, array.shape), NOT_IN_NUMPY[array.dtype.name]]) + f"=@{stem}"


def read_output(path, expected):
    if path.suffix == ".npy":
        return np.load(path)
    array = np.frombuffer(path.read_bytes(), expected.dtype)
    return array.reshape(expected.shape) if array.size == expected.size else array


def run_module(module, inputs, expected):
    options = [input_option(array, module.with_name(f"input{i}")) for i, array in enumerate(inputs)]
    suffixes = [".bin" if array.dtype.name in NOT_IN_NUMPY else ".npy" for array in expected]
    outputs = [module.with_name(f"output{i}{suffix}") for i, suffix in enumerate(suffixes)]
    if error_of([*RUN, f"--module={module}", *options, *(f"--output=@{path}" for path in outputs)]) is not None:
        return "no run"
    return judge(expected, list(map(read_output, outputs, expected)))


def compile_and_run(source, inputs, expected, flags=(KEEP_F64,)):
    module = source.with_suffix(".vmfb")
    error = error_of([*COMPILE, *flags, source, "-o", module])
    verdict = run_module(module, inputs, expected) if error is None else "no compile"
    # IREE uses f64 of its own for some operators, and compiles those only if it may narrow it.
    could_be_the_flag = error is None or b"f64" in error or b"undefined symbol" in error
    if verdict != "right" and flags and could_be_the_flag:
        return min(verdict, compile_and_run(source, inputs, expected, ()), key=BEST_FIRST.index)
    return verdict


def by_hand(case, inputs, expected):
    """The furthest that IREE gets, with or without Merlin's argument to the importer."""
    if any(array is None for array in inputs + expected):
        return "no tensors"
    verdicts = {}
    with tempfile.TemporaryDirectory() as directory:
        source = Path(directory) / "model.mlir"
        for options in [], ["--opset-version", "17"]:
            if "right" in verdicts.values() or not imports(case / "model.onnx", *options, "-o", source):
                continue
            if (text := source.read_text()) not in verdicts:
                verdicts[text] = compile_and_run(source, inputs, expected)
    return min(verdicts.values(), key=BEST_FIRST.index, default="no import")


def merlinfs(*words):
    return subprocess.run(["merlinfs", *words], capture_output=True, text=True, errors="replace")


def run_merlinfs(where, case):
    """Gives the error, which is empty for a pass; the saved outputs; and whether a job ended with no module."""
    backend, *options = where
    words = ["run", backend, case / "model.onnx", *options, "--save-outputs", "--repetitions", "1"]
    if backend == "host":
        words += ["--min-time", "0.001"]
    for option, side in ("--input", "input"), ("--expect", "output"):
        words += [word for path in files_of(case, side) for word in (option, path)]
    submitted = merlinfs(*words, "--timeout", f"{SECONDS}s", "--detach")
    if submitted.returncode:
        return submitted.stderr, [], False
    job = submitted.stdout.strip()
    waited = merlinfs("jobs", "wait", job)
    saved = Path(f".merlinfs/jobs/{job}/artifacts/outputs").glob("*.npy")
    outputs = [np.load(path) for path in sorted(saved, key=lambda path: int(path.stem))]
    if not waited.returncode:
        return "", outputs, False
    status = merlinfs("jobs", "status", job).stdout.splitlines()
    error = next(line.removeprefix("error ") for line in status if line.startswith("error "))
    return error, outputs, not any(line.startswith("output ") for line in status)


def name_of(case):
    return f"{case.parent.name}/{case.name}"


def try_case(where, case):
    inputs, expected = load_case(case)
    error, outputs, lacks_module = run_merlinfs(where, case)
    missed_player = lacks_module and where != ["host"]
    return (
        name_of(case),
        "fail" if error else "pass",
        judge(expected, outputs) if outputs else "-",
        by_hand(case, inputs, expected) if error and not missed_player else "-",
        error.partition("\n")[0].replace(f"{case}/", "").replace(f"{Path.cwd()}/", "").replace("\t", " ")[:300],
    )


def main(table, workers, where, *directories):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    np.seterr(all="ignore")
    with open(table, "a+", buffering=1) as out, multiprocessing.get_context("fork").Pool(int(workers)) as pool:
        out.seek(0)
        done = {line.partition("\t")[0] for line in out}
        if not done:
            out.write("\t".join(COLUMNS) + "\n")
        cases = [case for case in map(Path, directories) if name_of(case) not in done]
        for row in pool.imap_unordered(functools.partial(try_case, where.split()), cases):
            out.write("\t".join(row) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
