"""The file that says what a search chooses from."""

import pytest
import yaml
from harness import DATA, FORK_RELEASE, OLD_RELEASE, RELEASE, SOURCE

from tune.rig import IDLE, TILED, convolution, last_search, paced, tune

CONDITIONAL = f"""choices:
  a: {{new: {{flags: {IDLE}, since: 3.14}}, old: {{flags: {IDLE}, before: 3.14}}, future: {{flags: {IDLE}, since: 3.100}}}}
  b: {{riscv: {{flags: {IDLE}, architecture: riscv64}}, here: {{flags: {IDLE}, architecture: [x86_64, aarch64]}}}}
  c: {{convolving: {{flags: {IDLE}, convolutions: true}}, dense: {{flags: {IDLE}, convolutions: false}}}}
  d: {{quantized: {{flags: {IDLE}, quantized: true}}, coarse: {{flags: {IDLE}, changes: precision}}}}
"""


def tried(ws, *words, **options):
    tune(ws, *paced(ws), "--device", "local-sync", *words, **options)
    return {setting.split("=")[1] for name in last_search(ws)[1] for setting in name.split() if "=" in setting} - {"plain"}


def test_conditions(ws):
    space = "--space", ws.put("space.yaml", CONDITIONAL)
    assert tried(ws, *space) == {"new", "here", "dense"}
    words = "--dim", "height=4", "--quantized", "--allow", "precision"
    assert tried(ws, *space, *words, model=convolution(ws)) == {"new", "here", "convolving", "quantized", "coarse"}


def test_the_workspace_extends_the_built_in_space(ws):
    text = f"\ufeff# mine\r\nchoices:\r\n  tiling:\r\n    mine: [{TILED}, {IDLE}]\r\n    dispatch:\r\n  loops:\r\n\r\nstarts:\r\n  - tiling=mine\r\n"
    ws.put("tuning.yaml", text)
    tried(ws, "--candidates", "4")
    names = " ".join(last_search(ws)[1])
    assert names.startswith("start base=plain tiling=mine ") and "dispatch" not in names and "loops" not in names


@pytest.mark.parametrize(
    "text, reason",
    [
        ("choises: {}", "1: unknown key 'choises'; did you mean 'choices'?"),
        ("choices: [a]", "choices must be a mapping"),
        ("choices:\n  a:\n", "2: a has no values"),
        ("choices: {a b: {x: --y}}", "a name takes only letters"),
        ("choices: {threads: {x: --y}}", "makes the choice `threads` by itself"),
        ("choices: {a: {default: --y}}", "every choice has the value `default`"),
        ("choices: {a: {x: {since: 3.14}}}", "x has no flags"),
        ("choices: {a: {x: [--features=+m,+a]}}", "'+a' is no flag"),
        ("choices: {a: {x: --one --two}}", "several flags; write them as a list"),
        ("choices: {a: {x: {flags: --y, sinse: 3}}}", "did you mean 'since'?"),
        ("choices: {a: {x: {flags: --y, since: new}}}", "`since` takes a release"),
        ("choices: {a: {x: {flags: --y, architecture: riscv}}}", "did you mean 'riscv64'?"),
        ("choices: {a: {x: {flags: --y, quantized: int8}}}", "quantized must be"),
        ("choices: {a: {x: {flags: --y, with: a}}}", "unknown earlier choice 'a'"),
        ("choices: {a: {x: {flags: --y, changes: all}}}", "unknown change 'all'"),
        ("starts: [tiling=late]", "'tiling=late' is no CHOICE=VALUE"),
        ("choices: {" + ", ".join(f"c{i}: {{x: --y}}" for i in range(100)) + "}", "at most 61 choices"),
        ("choices: {a: {" + ", ".join(f"v{i}: --y" for i in range(100)) + "}}", "at most 63 values"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(ws, text, reason):
    ws.put("tuning.yaml", text)
    complaint = tune(ws, "--detach", status=1)
    assert "tuning.yaml:" in complaint and reason in complaint


@pytest.mark.slow
@pytest.mark.parametrize("release", [OLD_RELEASE, FORK_RELEASE, RELEASE])
def test_each_release_knows_the_flags_that_it_is_given(space, release):
    text = space.run("tuned", "space").stdout
    assert text == (SOURCE / "recipes/tune/space.yaml").read_text()
    number = lambda text: [int(part) for part in str(text).split(".")]
    flags = []
    for values in yaml.load(text, yaml.BaseLoader)["choices"].values():
        for value in values.values():
            value = value if isinstance(value, dict) else {"flags": value}
            if number(value.get("since", 0)) <= number(release) < number(value.get("before", 99)):
                flags.append([value["flags"]] if isinstance(value["flags"], str) else value["flags"])
    [compiler] = DATA.glob(f"merlinfs/iree-{release}/lib/*/site-packages/iree/compiler/_mlir_libs/iree-compile")
    assert len(flags) > 15
    for own in flags:
        space.execute([compiler, SOURCE / "contrib/example/layer.mlir", "--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic", "--compile-to=preprocessing", *own])
