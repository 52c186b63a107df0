"""Specs and prompt fragments as people write them, well and badly."""

import copy
import random
import re

import pytest
import yaml
from targetgen.rig import DRIVER, OUT, OVERLAY, PLUGIN, SPEC, contents, files, load


def rewrite(target, change, file=SPEC):
    path = target.space.root / file
    target.space.put(file, change(path.read_text()))


def line_of(target, text):
    return next(number for number, line in enumerate((target.space.root / SPEC).read_text().splitlines(), 1) if text in line)


def test_every_error_at_once_with_its_line(target):
    rewrite(target, lambda text: text.replace("numeric:", "numerc:").replace("  vendor:", "  vendr:")
            .replace("rocc_accelerator", "rocc_acelerator").replace("native: false", "native: 'no'"))
    target.edit({"deployment.mode": 3}, OVERLAY[1])
    said = target.refused("validate", SPEC, *OVERLAY)
    for text, rest in [
        ("numerc", "root: unknown key 'numerc'; did you mean 'numeric'?"),
        ("vendr", "target: unknown key 'vendr'; did you mean 'vendor'?"),
        ("target:", "target.vendor: expected a non-empty string, but found nothing"),
        ("conv2d", "operations.compute[1].native: expected true or false, not a string ('no'); remove the quotes"),
        ("rocc_acel", "execution_model.kind: expected one of cpu_only, "),
    ]:
        assert f"\n{SPEC}:{line_of(target, text)}: {rest}" in said
    assert "did you mean 'rocc_accelerator'?" in said and "bench.yaml:4: deployment.mode: " in said


def test_a_misspelt_optional_key_is_an_error(target):
    rewrite(target, lambda text: text.replace("preferred_tiles", "prefered_tiles"))
    for command in "validate", "plan", "execute":
        assert "did you mean 'preferred_tiles'?" in target.refused(command, SPEC)
    target.edit({"geometry.preferred_tiles": [], "geometry.vector": {"vlen_bits": 128, "elen_bits": 64}})
    assert "warning: unknown key 'elen_bits'" in target.space.run("targetgen", "plan", SPEC).stdout


def test_an_overlays_name_may_be_in_any_script(target):
    target.edit({"deployment.name": "стенд"}, OVERLAY[1])
    assert target.run("explain", SPEC, *OVERLAY)["overlay"] == "стенд"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))


@pytest.mark.parametrize("text, reason", [
    ("target: [", "not valid YAML"),
    (b"\xff\x00\x01", "not valid YAML"),
    (BOMB, "aliases are expanded"),
    (f"a: &a {'x' * 100000}\nb: [{'*a,' * 30000}]", "aliases are expanded"),
    ("a: " + "[" * 100000, "nested deeper"),
    ("a: &a [*a]", "alias"),
    ("#" * 300000, "larger than the limit"),
], ids=range(7))
def test_hostile_files(target, text, reason):
    target.space.put("bad.yaml", text)
    for words in ["generate", "bad.yaml"], ["execute", SPEC, "--overlay", "bad.yaml"]:
        said = target.refused(*words)
        assert "bad.yaml" in said and reason in said


@pytest.mark.parametrize("field, value", [
    *(("target.name", name) for name in ["../up", "/abs", "..", "a b", "a\nb", "_", "x" * 101]),
    ("isa.base", "../../up"), ("deployment.name", "../target"),
    *(("deployment.hardware_recipe", path) for path in ["/tmp/r.yaml", "a/../../r.yaml", "a/", "."]),
])
def test_names_that_would_leave_the_directory(target, field, value):
    target.edit({field: value}, OVERLAY[1] if field.startswith("deployment") else SPEC)
    assert f" {field}: expected" in target.refused("stage-mutation", SPEC, *OVERLAY)


def test_a_recipe_in_the_way_of_a_scaffold(target):
    target.edit({"deployment.hardware_recipe": "runtime/src"}, OVERLAY[1])
    assert "runtime/src" in target.refused("generate", SPEC, *OVERLAY)


@pytest.mark.parametrize("change", [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "  \n\n"),
    lambda text: text.replace("true", "Yes").replace("false", "off"),
    lambda text: text.replace("host_isa: riscv64", "host_isa: &isa riscv64").replace("base: riscv64", "base: *isa")
    .replace("rtl: {", "rtl: &none {").replace("perf_counters: {available: false}", "perf_counters: {<<: *none}"),
], ids=["windows", "blanks", "booleans", "anchors"])
def test_files_as_people_save_them(target, change):
    def made():
        for command in "plan", "orchestrate":
            target.run(command, SPEC, *OVERLAY)
        return contents(target.dir)

    clean = made()
    for file in SPEC, OVERLAY[1]:
        rewrite(target, change, file)
    rewrite(target, lambda text: "\ufeff" + text.replace("---", "--- ").replace("\n", "\r\n"), "spec/prompts/target/10-queue.md")
    assert made() == clean


def test_fragments_merge_in_order_and_obey_their_filters(target):
    target.fragment("10", "section: goal\nmerge: replace", "B {# unseen #}{{target.name}}")
    target.fragment("2", "section: goal\nmerge: prepend", "A")
    target.fragment("3", "section: goal\nphases: [runtime, planning]\nintegration_styles: [runtime_hal, x]", "C {{ task.id }}")
    target.fragment("4", "section: goal\ntool_profiles: mlir_agent\ntargets: tiny_mac\nprompt_backends: manualllm", "D")
    target.fragment("5", "section: goal\ndeployment_profiles: other", "never")
    target.fragment("6", "section: goal\nmerge: replace", " ")
    target.space.put("spec/prompts/overlays/bench/1.md", f"---\nsection: goal\ntask_ids: {PLUGIN}\n---\nE {{{{ deployment.runtime.transport }}}}")
    target.run("orchestrate", SPEC, *OVERLAY)
    assert target.sections(PLUGIN)["goal"].split("\n\n") == ["A", "B tiny_mac", "D", "E ssh"]
    assert target.sections(DRIVER)["goal"].split("\n\n") == ["A", "B tiny_mac", f"C {DRIVER}"]
    assert "no interrupt" in (target.dir / "prompts/prompt_005.md").read_text()
    assert "no interrupt" not in (target.dir / "prompts/prompt_004.md").read_text()


def test_what_a_fragment_can_say(target):
    target.edit({"target.vendor": "{{ target.name }} {% x %}"})
    said = {
        "isa.features | comma_list": "+m, +a, +c", "operations.movement|bullet_list": "- load_tile\n- store_tile",
        "task_write_scope | code_list": "- `compiler/plugins/target/<Target>/`\n- `compiler/src/merlin/Dialect/<Target>/`",
        "execution.kind | upper": "ROCC_ACCELERATOR", "tiles.preferred_tiles.0": "[4, 4, 16]", "operations.compute.name | last": "conv2d",
        "isa.state_model": "command_payload", "isa.state_model.kind": "command_payload", "runtime.driver_backend_id | or_none": "none",
        "capabilities.access.model": "simulator", "support_plan.primary_integration": "runtime_hal", "target.vendor": "{{ target.name }} {% x %}",
    }
    target.fragment("all", "section: goal\nmerge: replace", "~".join(f"{{{{ {expression} }}}}" for expression in said))
    target.run("orchestrate", SPEC)
    assert target.sections(PLUGIN)["goal"].split("~") == list(said.values())


BAD_FRAGMENTS = [
    ("section: goal", "a\n{% if x %}b{% endif %}", ":5: {% if x %}: statements are not supported"),
    ("section: goal\ntargets: other", "{{ a + b }}", ":5: {{ a + b }}: this expression is not supported"),
    ("section: goal", "{{- target.name }}", "this expression is not supported"),
    ("section: goal", "{{ isa['base'] }}", "this expression is not supported"),
    ("section: goal", "{{}}", "this expression is not supported"),
    ("section: goal", "{{ isa.features | join(', ') }}", "unknown filter"),
    ("section: goal", "{{ target.name" + " | upper" * 5 + " }}", "at most 4 filters"),
    ("section: goal", "{{ target.name", "not closed"),
    ("section: goal", "{# a", "not closed"),
    ("section: gaol", "a", "did you mean 'goal'?"),
    ("section: goal\nphase: planning", "a", ":3: root: unknown key 'phase'; did you mean 'phases'?"),
    ("section: goal\nphases: 3", "a", "a string or a list of strings"),
    ("section: goal\nfamilies: runtime-hal", "a", "did you mean 'runtime_hal'?"),
    ("section: goal\nphases: [runtime, Compiler]", "a", "did you mean 'compiler'?"),
    ("section: goal\nfamilies: runtime_hal, llvm_ukernel", "a", "expected one of shared, "),
    ("- goal", "a", "expected a mapping"),
    ("section: [", "a", "not valid YAML"),
    ("section: goal", "{{ isa.featurs }}", "did you mean 'features'?"),
    ("section: goal", "{{ deployment.name }}", "'deployment' has no value"),
    ("section: goal", "{{ target.name | comma_list }}", "takes a list"),
    ("section: goal", "{{capabilities}}" * 1000, "more than the limit"),
]


def test_each_bad_fragment_is_named_once(target):
    for number, (front, body, _) in enumerate(BAD_FRAGMENTS):
        target.fragment(f"bad{number}", front, body)
    target.space.put("spec/prompts/target/bare.md", "No front matter.\n")
    for command in "validate", "execute":
        said = target.refused(command, SPEC)
        for number, (_, _, reason) in enumerate(BAD_FRAGMENTS):
            [line] = [line for line in said.splitlines() if f"/bad{number}.md" in line]
            assert reason in line
        assert "bare.md:1: expected YAML front matter" in said


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield path + (key,), value
        yield from places(child, path + (key,))


VALUES = [None, True, False, 0, -7, 2**70, 1.5, "", "x", "../..", "a\nb: c", "{{ x }}", "%s%n", "é" * 300, [], {}, ["y"], [[1]], [None], {"kind": "z"},
          "simt_gpu", "structured_npu", "llvm_intrinsics", "llvmcpu_codegen", "cloud_service", "bare-metal"]


def mutate(document, rng):
    """Gives the dotted name of what it changed."""
    path, parent = rng.choice(list(places(document)))
    how = rng.random()
    if how < 0.15:
        del parent[path[-1]]
    elif how < 0.25 and isinstance(parent, dict):
        parent[f"{path[-1]}s"] = parent.pop(path[-1])
    else:
        alike = [value for value in VALUES if type(value) is type(parent[path[-1]])]
        parent[path[-1]] = copy.deepcopy(rng.choice(alike if how < 0.7 else VALUES))
    return path


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_spec_is_refused_by_line_or_works_to_the_end(target, seed):
    rng, root = random.Random(seed), target.space.root
    (root / "third_party/iree_bar/third_party/llvm-project").mkdir(parents=True)
    originals = {file: load(root / file) for file in (SPEC, OVERLAY[1])}
    accepted = 0
    for number in range(50):
        documents = copy.deepcopy(originals)
        touched = [mutate(documents[rng.choices(list(documents), [5, 1])[0]], rng) for _ in range(rng.randint(1, 2))]
        for file, document in documents.items():
            target.space.put(file, yaml.safe_dump(document, default_flow_style=rng.choice([False, None])))
        inputs, out = [SPEC, *OVERLAY, "--out-dir", f"out/{number}"], root / f"out/{number}"
        result = target.space.run("targetgen", "stage-mutation", *inputs, status=None)
        if result.returncode:
            lines = result.stderr.splitlines()[1:]
            assert result.returncode == 1 and lines and not out.exists(), result.stderr
            for line in lines:
                field = re.match(r"spec/\S+\.yaml:\d+: ([a-z_]+)\S*: (expected|unknown|warning)", line)[1]
                assert field in ["root", *(path[0] for path in touched)]
            continue
        accepted += 1
        assert target.run("execute", *inputs)["outcome"].startswith("awaiting")
        [directory] = out.iterdir()
        parsed = {name: load(directory / name) for name in files(directory) if name.endswith((".json", ".yaml"))}
        tasks = [task["id"] for task in parsed["task_graph.json"]]
        assert tasks == parsed["support_plan.json"]["task_node_ids"] == parsed["execution_state.json"]["task_order"]
        assert all(set(task["depends_on"]) <= set(tasks[:place]) for place, task in enumerate(parsed["task_graph.json"]))
        assert parsed["support_plan.json"]["display_name"] == documents[SPEC]["target"]["display_name"]
    assert 5 < accepted < 45 and not (root / OUT).exists()
