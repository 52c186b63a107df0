"""Usage: python -I THIS reference MODEL DIRECTORY [INPUT.npy...] -- [WEIGHTS...]

What merlinfs needs of ONNX's own libraries. WEIGHTS are the files that the model names. Packages are
slow to load, so each is imported only where it is used.
"""
# mypy: disable-error-code="import"

import ctypes
import mmap
import os
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

# The exit statuses that onnxruntime.c knows. The reason goes to stdout.
REFUSES_MODEL = 3
REFUSES_INPUTS = 4

# The types that NumPy lacks, by ONNX Runtime's name: ONNX's number, and the name in ml_dtypes.
# A .npy holds their values as f32.
NARROW_FLOATS = {
    "tensor(bfloat16)": (16, "bfloat16"),
    "tensor(float8e4m3fn)": (17, "float8_e4m3fn"),
    "tensor(float8e4m3fnuz)": (18, "float8_e4m3fnuz"),
    "tensor(float8e5m2)": (19, "float8_e5m2"),
    "tensor(float8e5m2fnuz)": (20, "float8_e5m2fnuz"),
}
IN_NUMPY = re.compile(r"tensor\((bool|u?int(8|16|32|64)|float16|float|double)\)")


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def refuse(status: int, reason: str) -> NoReturn:
    print(reason)
    sys.exit(status)


def refuse_for(status: int, error: Exception) -> NoReturn:
    """Leaves out the codes and the places in ONNX Runtime's source. A lack of memory may pass, so
    it is no refusal."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError) or re.search("bad_alloc|Failed to allocate", text):
        raise error
    if " : NOT_IMPLEMENTED : " in text:
        status = REFUSES_MODEL
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?", "", text)
    text = re.sub(r"\S+\.(cc|h):\d+ (.*?\) (const )?(\[with .*?\] )?|\w+ )", "", text)
    refuse(status, text.strip())


def session_options(model: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the job holds one CPU
    options.log_severity_level = 4

    # A reference computes the graph as it is written. But without VNNI, x86 kernels saturate on
    # u8 times s8, and ONNX Runtime's cure for that is among its extended optimizations.
    content = mapped(model)
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if any(content.find(word) >= 0 for word in (b"Integer", b"QLinear", b"Quantize")):
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def is_linked_elsewhere(model: Path, name: str) -> bool:
    parents = (model.parent / name).resolve().parents
    return model.parent.resolve() not in parents and model.resolve().parent not in parents


def open_session(model: Path, weights: "list[str]") -> Any:
    import onnxruntime

    options = session_options(model)
    # ONNX Runtime follows no link out of the model's directory.
    linked = [name for name in weights if (model.parent / name).is_symlink()]
    if any(is_linked_elsewhere(model, name) for name in linked):
        contents = [mapped(model.parent / name) for name in weights]
        sizes = [len(content) for content in contents]
        options.add_external_initializers_from_files_in_memory(weights, contents, sizes)
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def read_input(port: Any, path: str) -> Any:
    import numpy
    from onnxruntime import OrtValue

    array = numpy.load(path)
    if port.type not in NARROW_FLOATS:
        return OrtValue.ortvalue_from_numpy(array)
    import ml_dtypes

    number, name = NARROW_FLOATS[port.type]
    narrow = array.astype(getattr(ml_dtypes, name))
    return OrtValue.ortvalue_from_numpy_with_onnx_type(narrow.view(f"u{narrow.itemsize}"), number)


def output_array(value: Any) -> Any:
    import numpy

    if value.data_type() not in NARROW_FLOATS:
        return value.numpy()
    import ml_dtypes

    _, name = NARROW_FLOATS[value.data_type()]
    content = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    narrow = numpy.frombuffer(content, getattr(ml_dtypes, name))
    return narrow.astype(numpy.float32).reshape(value.shape())


def reference(model: Path, to: Path, inputs: "list[str]", weights: "list[str]") -> None:
    """Writes ONNX Runtime's outputs into the directory `to`, as 0.npy, 1.npy and so on."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    try:
        session = open_session(model, weights)
    except Exception as error:
        refuse_for(REFUSES_MODEL, error)
    for kind, ports in ("input", session.get_inputs()), ("output", session.get_outputs()):
        for port in ports:
            if port.type not in NARROW_FLOATS and not IN_NUMPY.fullmatch(port.type):
                refuse(REFUSES_MODEL, f"its {kind} {port.name} is a {port.type}, and only tensors of numbers can be compared")

    ports = session.get_inputs()
    if len(ports) != len(inputs):
        refuse(REFUSES_INPUTS, f"it takes {len(ports)}, not {len(inputs)}")
    try:
        values = {port.name: read_input(port, path) for port, path in zip(ports, inputs)}
        outputs = session.run_with_ort_values(None, values)
    except Exception as error:
        refuse_for(REFUSES_INPUTS, error)
    for position, value in enumerate(outputs):
        numpy.save(to / f"{position}.npy", output_array(value))


def main(command: str, model: str, to: str, *words: str) -> None:
    end = words.index("--")
    try:
        reference(Path(model), Path(to), list(words[:end]), list(words[end + 1 :]))
    except Exception as error:
        refuse(1, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
