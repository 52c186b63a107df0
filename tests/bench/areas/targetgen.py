"""Whole processes, on the example spec with every style and an overlay, and on ten times as much."""

import shutil
from typing import Any

import yaml
from harness import MERLINFS, SOURCE
from measure import medians, process, under, within, workspace

ROUNDS = 101


def enlarged(spec: Any, size: int) -> str:
    """Grows the lists that reach the most files, until the spec has that many bytes."""
    while len(text := str(yaml.safe_dump(spec))) < size:
        number = len(spec["references"])
        spec["references"].append(f"docs/hardware/chapter_{number}.md")
        spec["isa"]["features"].append(f"+x{number}")
        spec["geometry"]["preferred_tiles"].append([number, 8, 8])
        spec["operations"]["compute"].append({"name": f"op{number}", "native": True, "type_triples": ["i8*i8->i32"]})
    return text


def run() -> None:
    with workspace() as space:
        directory, out = space.root / "spec", space.root / "out"
        shutil.copytree(SOURCE / "contrib/example/target", directory)
        spec = yaml.safe_load((directory / "capability.yaml").read_text())
        spec["execution_model"]["kind"] = "structured_npu"
        spec["isa"]["exposure"]["kind"] = "llvm_intrinsics"
        spec["references"] = []
        sizes = [space.put(f"spec/{size}.yaml", enlarged(spec, size)) for size in (2800, 28000)]
        for command, limit in ("validate", 0.005), ("explain", 0.005), ("plan", 0.01), ("generate", 0.01):
            options = ["--overlay", directory / "overlays/bench.yaml", *(["--out-dir", out] if limit == 0.01 else [])]
            actions = [process(space.env, MERLINFS, "targetgen", command, file, *options) for file in sizes]
            usual, large = medians(ROUNDS, *actions, prepare=lambda: shutil.rmtree(out, ignore_errors=True))
            under(f"targetgen {command}", usual, limit)
            within(f"targetgen {command}, a spec ten times the size", large, "the usual size", usual, 10)
        space.put("build/generated/targetgen/tiny_mac/prompts/prompt_003.response.md", "Done.")
        space.run("targetgen", "execute", sizes[0])
        under("targetgen status", medians(ROUNDS, process(space.env, MERLINFS, "targetgen", "status", "tiny_mac"))[0], 0.005)
