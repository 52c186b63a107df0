"""Made-up results, stored as the backends store theirs."""

import hashlib
import json
import random
import re
import statistics
from datetime import datetime, timedelta, timezone

START = datetime(2026, 3, 2, 9, 0, tzinfo=timezone.utc)
PLAYED = {"runtime": "player"}


def timing(samples, name="main", unit="ns"):
    return {"name": name, "unit": unit, "mean": statistics.fmean(samples), "samples": samples}


def counted(instructions):
    """The fields of one call through the player, on an emulator."""
    return {**PLAYED, "measurements": [timing([instructions], unit="instructions")]}


def step(name, total, calls, unit="instructions", **fields):
    return {"name": name, "unit": unit, "mean": total / calls, "samples": [], "total": total, "calls": calls, **fields}


def around(mean):
    return [mean * factor for factor in (0.99, 1.0, 1.01, 0.995, 1.005)]


def store(space, job, variant="default", samples=(), **fields):
    result = {
        "job": job,
        "time": (START + timedelta(minutes=23 * job)).isoformat().replace("+00:00", "Z"),
        "backend": "host",
        "target": "host",
        "model": "mlp",
        "variant": variant,
        "shapes": ["1x10xf32"],
        "verdict": "passed",
        "hardware": {"name": "desk"},
        "measurements": [timing(list(samples))] if samples else [],
        **fields,
    }
    return space.put(f".merlinfs/results/{job}.json", json.dumps(result, indent=2))


def checked(reference="onnxruntime", **fields):
    return {"reference": reference, "values": 10, "non_finite": 0, "largest_error": 0.117, "cosine": 0.99921, **fields}


def compare(space, *words):
    return table(space.run("results", "compare", *words).stdout)


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def table(text):
    """The rows of an aligned table, as dicts."""
    header, *lines = (re.split("  +", line) for line in text.splitlines() if line and line[0] != "#")
    return [dict(zip(header, line, strict=True)) for line in lines]


MODELS = "dronet dronet.q.int8 mlp mlp.q.int8 mlp_wide.q.int8 vit_small.q.int8 convnet.q.int8 hybrid.q.int8 tinyllama".split()
PLACES = [
    ("spacemit_x60", {"name": "bpi-f3", "cpu": "spacemit,x60"}, "ns", {"scalar": 1, "RVV": 3.1, "RVV,data-tiling": 4.4, "xsmtvdot": 9}),
    ("saturn_opu_u250", {"name": "saturn-v128-d64"}, "cycles", {"RVV": 1, "OPU": 30}),
    ("host", {"name": "desk", "cpu": "EPYC 7B13"}, "ns", {"default": 1, "iree-3.9.0": 0.995, "opt-level=O3": 1.3}),
]


def fill(space, count, variants=None):
    """Months of work: every result has full flags and hashes, and one in ten has 40 dispatches."""
    draw = random.Random(count)
    for job in range(1, count + 1):
        model = draw.choice(MODELS)
        backend, hardware, unit, gains = draw.choice(PLACES)
        variant = draw.choice(list(gains))
        progress = min(1, (1 + int(job / count * 4)) / 4 + 0.1)
        mean = 4e4 * 3 ** MODELS.index(model) / gains[variant] ** progress * draw.gauss(1, 0.012)
        dispatches = [
            timing([mean / 3 / rank**1.4] * 5, f"main_graph$async_dispatch_{rank * 7 % 41}_matmul_{rank * 16}x256x128_i8xi8xi32", unit)
            for rank in range(1, 41 if job % 10 == 0 else 0)
        ]
        failed = draw.random() < 0.02
        digest = hashlib.sha256(f"{model}{variant}{progress}".encode()).hexdigest()
        store(
            space,
            job,
            f"{variant},run{job % variants}" if variants else variant,
            model=model,
            backend=backend,
            hardware=hardware,
            verdict=draw.choice(["failed", "timeout"]) if failed else "passed",
            measurements=[] if failed and job % 2 else [timing([mean * draw.gauss(1, 0.02) for _ in range(5)], "main_graph", unit)],
            dispatches=dispatches,
            artifact_sha256=digest,
            model_sha256=hashlib.sha256(model.encode()).hexdigest(),
            source=f"models/{model.split('.')[0]}/{model}.mlir",
            workspace_commit=digest[:40],
            compiler="3.10.0",
            check=checked(),
            flags=[f"--iree-llvmcpu-some-long-option-{number}=value" for number in range(12)],
        )
