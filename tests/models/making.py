"""Small models and tensors, made with the real onnx and numpy, and runs of them."""

import json
import textwrap

from board.rig import artifacts, results, said

BRIEF = ("--repetitions", "1", "--min-time", "0.001")
PREAMBLE = """
import json, numpy as np, onnx, onnx.parser
def model(name, graph, opset=17, **weights):
    made = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {graph}')
    made.graph.initializer.extend(onnx.numpy_helper.from_array(value, key) for key, value in weights.items())
    onnx.save(made, name)
"""


def make(space, script):
    """Runs Python that may call model(FILE, GRAPH) with a graph in ONNX's text form."""
    return space.python(PREAMBLE + textwrap.dedent(script))


def function(space, name, types, body="", returned=None):
    """MLIR's @f(%a, %b, ...), which gives values of its inputs' types: these, unless `returned` names others."""
    values = [f"%{letter}" for letter in "abcdefghijklm"[: len(types)]]
    inputs, outputs = ", ".join(map(": ".join, zip(values, types))), ", ".join(types)
    return space.put(name, f"func.func @f({inputs}) -> ({outputs}) {{\n{body}\nreturn {returned or ', '.join(values)} : {outputs}\n}}\n")


def run(space, *words, status=0):
    """What a brief run on this machine said."""
    return said(space.run("run", "host", *words, *BRIEF, status=status))


def last_result(space):
    return results(space)[-1]


def saved(space, folder="outputs"):
    """The last job's tensors as numpy reads them: (dtype, shape, values in a row) for each."""
    script = "arrays = [np.load(path) for path in sorted(pathlib.Path(sys.argv[1]).iterdir())]\nprint(json.dumps([(a.dtype.name, a.shape, a.ravel().tolist()) for a in arrays]))"
    return json.loads(space.python("import json, pathlib, sys, numpy as np\n" + script, artifacts(space) / folder))
