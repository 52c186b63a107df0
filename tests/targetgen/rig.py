"""The example spec in a workspace, and ways to look at what targetgen made of it."""

import json
import shutil

import yaml
from harness import SOURCE, pairs

EXAMPLE = SOURCE / "contrib/example/target"
SPEC = "spec/capability.yaml"
OVERLAY = ("--overlay", "spec/overlays/bench.yaml")
OUT = "build/generated/targetgen"
PLUGIN, DRIVER = "implement_post_global_plugin", "implement_runtime_hal"


def files(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir())


def contents(directory):
    return {name: (directory / name).read_bytes() for name in files(directory)}


def load(path):
    return (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())


def changed(document, changes):
    for path, value in changes.items():
        *above, key = path.split(".")
        place = document
        for name in above:
            place = place.setdefault(name, {})
        place[key] = value
    return document


def state_of(directory):
    """In the form of Merlin's records."""
    state = load(directory / "execution_state.json")
    requests = {path.stem: load(path) for path in directory.glob("operator_requests/*.json")}
    summaries = {name: task["proposal_summary"] for name, task in state["tasks"].items() if task["proposal_summary"]}
    return {
        "current_task": state["current_task"],
        "open_question_id": state["open_question_id"],
        "tasks": {name: [task["status"], task["current_stage"]] for name, task in state["tasks"].items()},
        "requests": {
            name: {"status": r["status"], "options": [o["id"] for o in r["options"]], "recommended": r["recommended_option"], "selected": r["selected_option"]}
            for name, r in requests.items()
        },
        **({"proposal_summary": summaries} if summaries else {}),
    }


class Target:
    def __init__(self, space):
        self.space = space
        self.dir = space.root / OUT / "tiny_mac"
        shutil.copytree(EXAMPLE, space.root / "spec")

    def edit(self, changes, file=SPEC):
        path = self.space.root / file
        path.write_text(yaml.safe_dump(changed(load(path), changes), sort_keys=False))

    def run(self, *words, **options):
        return pairs(self.space.run("targetgen", *words, **options).stdout)

    def refused(self, *words):
        """Checks that it fails and changes nothing, and gives the reason."""
        before = contents(self.space.root), sorted(self.space.root.rglob("*"))
        reason = self.space.run("targetgen", *words, status=1).stderr
        assert (contents(self.space.root), sorted(self.space.root.rglob("*"))) == before
        return reason

    def go_on(self, *choice):
        return self.run("continue", "tiny_mac", *choice)

    def respond(self, number, text="A proposal.\n"):
        self.space.put(self.dir / f"prompts/prompt_{number:03}.response.md", text)

    def fragment(self, name, front, body):
        self.space.put(f"spec/prompts/target/{name}.md", f"---\n{front}\n---\n{body}\n")

    def sections(self, task):
        found = next(item for item in load(self.dir / "execution_bundle.json")["tasks"] if item["id"] == task)
        return {section["name"]: section["content"] for section in found["prompt_bundle"]["sections"]}
