"""Usage: python -I THIS reference MODEL DIRECTORY [INPUT.npy...] -- [WEIGHTS...]
       python -I THIS prepare|prepare-large MODEL COPY [INPUT.AXIS=N...]

What merlinfs needs of ONNX's own libraries. WEIGHTS are the files that the model names. Packages are
slow to load, so each is imported only where it is used.
"""
# mypy: disable-error-code="import"

import ctypes
import mmap
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

# The exit statuses that onnxruntime.c knows. The reason goes to stdout.
REFUSES_MODEL = 3
REFUSES_INPUTS = 4

LACKS = "bad_alloc|Failed to allocate|Cannot allocate memory|Too many open files|Input/output error"
FATAL_ONLY = 4  # of the messages that ONNX Runtime logs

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

OPSET = 17  # that of import.c
OWN_DOMAINS = ("", "ai.onnx")
SMALL_BYTES = 1024  # a tensor up to this size may be a shape, which inference must be able to read
CHUNK_BYTES = 64 << 20


def weights_path(model: Path, name: str) -> Path:
    """Links are the user's own, but a model must not name files outside its directory."""
    if os.path.isabs(name) or ".." in Path(os.path.normpath(name)).parts:
        raise ValueError(f"the model's weights {name} are outside its directory")
    return model.parent / name


def mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def refuse(status: int, reason: str) -> NoReturn:
    print(reason)
    sys.exit(status)


def refuse_for(status: int, error: Exception) -> NoReturn:
    """Leaves out the codes and the places in ONNX Runtime's source. A refusal is cached, so what the
    machine lacks is none: memory, a descriptor or a package."""
    text = " ".join(str(error).split())
    if isinstance(error, (MemoryError, OSError, ImportError)) or re.search(LACKS, text):
        raise error
    if " : NOT_IMPLEMENTED : " in text:
        status = REFUSES_MODEL
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Load model from .*? failed:)?", "", text)
    text = re.sub(r"\S+\.(cc|h):\d+ (.*?\) (const )?(\[with .*?\] )?|\w+ )", "", text)
    refuse(status, text.strip())


def is_quantized(model: Path) -> bool:
    content = mapped(model)
    return any(content.find(word) >= 0 for word in (b"Integer", b"QLinear", b"Quantize"))


def session_options(cures_saturation: bool) -> Any:
    """A reference computes the graph as it is written. But without VNNI, x86 kernels saturate on u8
    times s8, and ONNX Runtime's cure for that is among its extended optimizations."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the job holds one CPU
    options.log_severity_level = FATAL_ONLY
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if cures_saturation:
        options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    return options


def true_inputs(graph: Any) -> "list[Any]":
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def with_constant_s8(model: Path, arrays: "list[Any]") -> bytes:
    """That cure works only on constants, so this moves the s8 inputs into the model."""
    import onnx

    proto = onnx.ModelProto.FromString(model.read_bytes())
    for value, array in zip(true_inputs(proto.graph), arrays):
        if array.dtype == "int8":
            proto.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
            proto.graph.input.remove(value)
    proto.ir_version = max(proto.ir_version, 4)  # before, each constant had to be an input
    return bytes(proto.SerializeToString())


def is_linked_elsewhere(model: Path, name: str) -> bool:
    parents = (model.parent / name).resolve().parents
    return model.parent.resolve() not in parents and model.resolve().parent not in parents


def with_weights_in_nodes(model: Path, source: "Path | bytes") -> bytes:
    """Moves the weights of attributes, subgraphs and functions into the model."""
    import onnx

    proto = onnx.ModelProto.FromString(source if isinstance(source, bytes) else source.read_bytes())
    for part in *proto.graph.node, *proto.functions:
        for tensor in tensors_in(part):
            if tensor.data_location == tensor.EXTERNAL:
                move_weights(tensor, model, None)
    return bytes(proto.SerializeToString())


def new_session(model: Path, source: "Path | bytes", weights: "list[str]", quantized: bool) -> Any:
    import onnxruntime

    options = session_options(quantized)
    # ONNX Runtime looks for weights only beside a model's file, and follows no link out of there.
    if any(source != model or is_linked_elsewhere(model, name) for name in weights):
        contents = [mapped(weights_path(model, name)) for name in weights]
        sizes = [len(content) for content in contents]
        options.add_external_initializers_from_files_in_memory(weights, contents, sizes)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)


def open_session(model: Path, weights: "list[str]", arrays: "list[Any]") -> "tuple[Any, list[Any]]":
    """Also gives those of the inputs that the session still takes."""
    quantized = is_quantized(model)
    source: "Path | bytes" = model
    if quantized and any(array.dtype == "int8" for array in arrays):
        source = with_constant_s8(model, arrays)
        arrays = [array for array in arrays if array.dtype != "int8"]
    try:
        return new_session(model, source, weights, quantized), arrays
    except Exception as error:
        # Only the main graph takes its weights from memory. For others, onnx refuses any link.
        if "should be stored in" not in str(error):
            raise
    return new_session(model, with_weights_in_nodes(model, source), weights, quantized), arrays


def input_value(port: Any, array: Any) -> Any:
    from onnxruntime import OrtValue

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
    import numpy
    import onnxruntime

    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    arrays = [numpy.load(path) for path in inputs]
    try:
        session, arrays = open_session(model, weights, arrays)
    except Exception as error:
        refuse_for(REFUSES_MODEL, error)
    for port in *session.get_inputs(), *session.get_outputs():
        if port.type not in NARROW_FLOATS and not IN_NUMPY.fullmatch(port.type):
            refuse(REFUSES_MODEL, f"{port.name} is a {port.type}, which cannot be saved as .npy")
    try:
        values = {port.name: input_value(port, array) for port, array in zip(session.get_inputs(), arrays)}
        outputs = session.run_with_ort_values(None, values)
    except Exception as error:
        refuse_for(REFUSES_INPUTS, error)
    for position, value in enumerate(outputs):
        numpy.save(to / f"{position}.npy", output_array(value))


def tensors_in(message: Any) -> "Iterator[Any]":
    """Those of initializers and of attributes, in subgraphs and functions too."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type and field.message_type.name != "ValueInfoProto":
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(part)


def move_weights(tensor: Any, model: Path, outside: "BinaryIO | None") -> None:
    """Moves an external tensor's bytes to the end of `outside`, or else into the tensor."""
    place = {entry.key: entry.value for entry in tensor.external_data}
    path = weights_path(model, place["location"])
    offset = int(place.get("offset", 0))
    available = path.stat().st_size - offset
    length = int(place.get("length", available))
    if offset < 0 or not 0 <= length <= available:
        raise ValueError(f"{path} ends before the weights of {tensor.name} do; download it again")
    del tensor.external_data[:]
    with path.open("rb") as file:
        file.seek(offset)
        if not outside or length <= SMALL_BYTES:
            tensor.raw_data = file.read(length)
            tensor.data_location = tensor.DEFAULT
            return
        tensor.external_data.add(key="location", value=Path(outside.name).name)
        tensor.external_data.add(key="offset", value=str(outside.tell()))
        tensor.external_data.add(key="length", value=str(length))
        for done in range(0, length, CHUNK_BYTES):
            outside.write(file.read(min(CHUNK_BYTES, length - done)))


def fix_dims(graph: Any, settings: "tuple[str, ...]") -> None:
    """The outputs get their sizes from infer_shapes(). People name their dimensions by hand, and
    often say `height` of an output that is twice as high as the input."""
    inputs = true_inputs(graph)
    named = {}
    for setting in settings:
        position, axis, size = map(int, re.split("[.=]", setting))
        dim = inputs[position].type.tensor_type.shape.dim[axis]
        if dim.dim_param.isidentifier() and dim.dim_param != "None":
            named[dim.dim_param] = size
        dim.dim_value = size
    outputs = {value.name for value in graph.output}
    for value in graph.value_info:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_param in named and value.name not in outputs:
                dim.dim_value = named[dim.dim_param]


def infer_shapes(proto: Any) -> None:
    """Declares each size that onnx can infer from the inputs' sizes. A declared size that disagrees
    is that of the exporter's example, and would stop the importer's own inference."""
    import onnx

    bare = onnx.ModelProto()
    bare.CopyFrom(proto)
    del bare.graph.value_info[:]
    for value in bare.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    graph = onnx.shape_inference.infer_shapes(bare, data_prop=True).graph
    inferred = {value.name: value.type.tensor_type.shape.dim for value in (*graph.value_info, *graph.output)}
    for value in (*proto.graph.value_info, *proto.graph.output):
        declared, known = value.type.tensor_type.shape.dim, inferred.get(value.name, [])
        for dim, size in zip(declared, known if len(known) == len(declared) else []):
            if size.HasField("dim_value") and size.dim_value >= 0:
                dim.dim_value = size.dim_value


def converted(proto: Any) -> Any:
    """As the importer would have it. What cannot be converted may still be imported as it is."""
    from onnx import version_converter

    if proto.opset_import[0].version >= OPSET:
        return proto
    try:
        return version_converter.convert_version(proto, OPSET)
    except (RuntimeError, version_converter.ConvertError) as error:
        print(f"# the model cannot be converted to opset {OPSET}: {error}")
        return proto


def prepare(model: Path, copy: Path, settings: "tuple[str, ...]", is_large: bool) -> None:
    """Writes a copy that has no links, lists ONNX's own opset first, and has those sizes."""
    import onnx

    proto = onnx.ModelProto.FromString(model.read_bytes())
    proto.opset_import.sort(key=lambda opset: opset.domain not in OWN_DOMAINS)
    with copy.with_name("weights").open("wb") as weights:
        for tensor in tensors_in(proto):
            if tensor.data_location == tensor.EXTERNAL:
                move_weights(tensor, model, weights if is_large else None)
    if settings:
        fix_dims(proto.graph, settings)
        infer_shapes(proto)
    if is_large:
        proto = converted(proto)
    copy.write_bytes(proto.SerializeToString())


def main(command: str, model: str, to: str, *words: str) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        if command == "reference":
            end = words.index("--")
            reference(Path(model), Path(to), list(words[:end]), list(words[end + 1 :]))
        else:
            prepare(Path(model), Path(to), words, command == "prepare-large")
    except Exception as error:
        refuse(1, f"error: {str(error) or type(error).__name__}")


if __name__ == "__main__":
    main(*sys.argv[1:])
