"""Runs: to their end, cut short, begun by Merlin, in the tree and on Ray."""

import json
import random
import shutil

import manual
import pytest
from harness import MERLINFS, eventually, pairs
from ray.rig import shared_cluster
from ray.standin import Dashboard
from targetgen.rig import DRIVER, OUT, OVERLAY, PLUGIN, SPEC, contents, files, load, state_of

GO = "continue_without_mutation"


def save(path, document):
    path.write_text(json.dumps(document))


def at_the_gate(target):
    target.respond(3)
    target.respond(4)
    assert target.run("execute", SPEC)["open_question"] == f"{PLUGIN}-branch_gate"


def test_a_run_completes(target):
    at_the_gate(target)
    assert [target.go_on(choice)["outcome"] for choice in (GO, "device_available", GO)] == ["awaiting_operator"] * 2 + ["completed"]
    done = contents(target.dir)
    assert target.run("execute", SPEC)["outcome"] == target.run("status", "tiny_mac")["outcome"] == "completed"
    assert contents(target.dir) == done
    state = load(target.dir / "execution_state.json")
    assert state["current_task"] is None and all(load(target.dir / f"task_states/{name}.json") == task for name, task in state["tasks"].items())
    assert "no question is open" in target.refused("continue", "tiny_mac", GO)
    assert target.run("orchestrate", SPEC, "--reset")["outcome"] == "planned"
    assert not state_of(target.dir)["requests"] and (target.dir / "prompts/prompt_003.response.md").exists()


def test_a_pause_stays_open_and_a_new_answer_unblocks(target):
    at_the_gate(target)
    assert target.go_on("pause_for_branch_switch")["outcome"] == "awaiting_operator"
    assert state_of(target.dir)["requests"][f"{PLUGIN}-branch_gate"]["status"] == "open"
    assert target.go_on("mark_blocked")["outcome"] == target.go_on()["outcome"] == "blocked"
    assert target.go_on(GO)["current_task"] == DRIVER


@pytest.mark.parametrize("text", [None, "", "\ufeff \r\n"])
def test_no_task_completes_without_a_response(target, text):
    at_the_gate(target)
    (target.dir / "prompts/prompt_003.response.md").unlink()
    if text is not None:
        target.respond(3, text)
    assert target.go_on(GO)["outcome"] == target.run("execute", SPEC, "--reset")["outcome"] == "awaiting_response"
    target.respond(3)
    assert target.go_on()["open_question"] == f"{PLUGIN}-branch_gate"


def test_none_is_no_credential_in_any_case(target):
    target.edit({"access.model": "cloud_service", "access.credential_requirements": "None"})
    assert target.run("execute", SPEC)["outcome"] == "awaiting_response"


def test_dry_runs_and_wrong_answers_change_nothing(target):
    at_the_gate(target)
    before = contents(target.dir)
    assert target.run("continue", "tiny_mac", GO, "--dry-run")["current_task"] == DRIVER
    target.run("--dry-run", "answer", "--target-dir", target.dir, "--choice", GO)
    assert contents(target.dir) == before
    assert f"did you mean '{GO}'" in target.refused("answer", "tiny_mac", "--choice", GO[:-1])
    assert "unknown question" in target.refused("answer", "tiny_mac", "--question-id", "../execution_state", "--choice", GO)
    for words in ["status", "other"], ["continue", "other"], ["execute", "--from-dir", "other"], ["answer", "other", "--choice", GO]:
        assert "begin a run" in target.refused(*words)


def test_the_summary_of_a_response(target):
    target.respond(3, b"\xef\xbb\xbf one \r\n\r\n\xff\r\n" + "é".encode() * 100000)
    target.run("execute", SPEC)
    assert state_of(target.dir)["proposal_summary"][PLUGIN] == "one \ufffd " + "é" * 234


def test_a_credential_that_turns_up_settles_its_question(target):
    target.edit({"access.model": "cloud_service", "access.credential_requirements": "lab_token"})
    assert target.run("execute", SPEC)["current_stage"] == "credential"
    assert target.run("execute", SPEC, env={"LAB_TOKEN": "s3cret"})["outcome"] == "awaiting_response"
    assert state_of(target.dir)["requests"]["review_target_spec-credential"]["status"] == "resolved"
    assert target.go_on()["outcome"] == "awaiting_response"
    assert not any(b"s3cret" in text for text in contents(target.dir).values())


def test_backends(target):
    assert "codex.yaml" in target.refused("execute", SPEC, "--prompt-backend", "provider")
    target.space.put("projects/mlirAgent/configs/agents/mine.yaml", "model: m\napi_key: s3cret\n")
    target.run("execute", SPEC, "--prompt-backend", "provider", "--agent", "mine")
    assert load(target.dir / "provider_backend.json") == {"model": "m"}
    assert not any(b"s3cret" in text for text in contents(target.dir).values())
    assert target.run("execute", SPEC, "--prompt-backend", "none")["outcome"] == "blocked"
    assert not any(name.startswith(("prompts", "provider")) for name in files(target.dir))
    assert target.run("execute", "--from-dir", target.dir, "--prompt-backend", "manualllm")["outcome"] == "awaiting_response"
    assert "compiler plugin" in (target.dir / "prompts/prompt_003.md").read_text()


def test_prompts_elsewhere(target):
    assert "talk/prompt_003.response.md" in target.run("execute", SPEC, "--prompts-dir", "talk")["next"]
    assert len(files(target.space.root / "talk")) == 5 and not (target.dir / "prompts").exists()
    target.space.put("talk/prompt_003.response.md", "Done.")
    assert target.go_on()["current_stage"] == "branch_gate"


def test_a_copy_goes_on_by_itself(target):
    target.run("execute", SPEC)
    original = contents(target.dir)
    shutil.copytree(target.dir, target.space.root / "copy")
    target.space.put("copy/prompts/prompt_003.response.md", "Done.")
    assert target.run("execute", "--from-dir", "copy")["current_stage"] == "branch_gate"
    assert contents(target.dir) == original


def test_a_response_is_never_given_to_another_task(target):
    at_the_gate(target)
    assert f"answers {PLUGIN}, but" in target.refused("execute", SPEC, *OVERLAY)
    for number in 3, 4:
        (target.dir / f"prompts/prompt_00{number}.response.md").unlink()
    assert "prompt_004.response.md" in target.run("execute", SPEC, *OVERLAY)["next"]
    target.respond(4)
    assert target.go_on()["open_question"] == f"{PLUGIN}-branch_gate"


@pytest.mark.parametrize("choice, outcome, task", [(GO, "awaiting_operator", DRIVER), ("pause_for_branch_switch", "awaiting_operator", PLUGIN), ("mark_blocked", "blocked", PLUGIN)])
def test_where_merlin_got_stuck(target, choice, outcome, task):
    """Merlin resolves the request and blocks the task, whatever the answer."""
    at_the_gate(target)
    state, request = target.dir / "execution_state.json", target.dir / f"operator_requests/{PLUGIN}-branch_gate.json"
    stuck = load(state)
    stuck["tasks"][PLUGIN].update(status="blocked", open_question_id=None, updated_at="2026-04-01T10:00:00.123456+00:00")
    save(state, {**stuck, "open_question_id": None})
    save(request, {**load(request), "status": "resolved", "selected_option": choice})
    said = target.run("execute", "--from-dir", target.dir, "--resume")
    assert (said["outcome"], said["current_task"]) == (outcome, task)


def test_merlins_way_past_the_gate(target):
    at_the_gate(target)
    state = load(target.dir / "execution_state.json")
    state["tasks"][PLUGIN]["live_mutation_enabled"] = True
    save(target.dir / "execution_state.json", state)
    assert target.go_on()["current_task"] == DRIVER


def test_damaged_files_are_named(target):
    at_the_gate(target)
    bundle = load(target.dir / "execution_bundle.json")
    bundle["tasks"][0]["id"] = "../../up"
    save(target.dir / "execution_bundle.json", bundle)
    assert "execution_bundle.json is damaged" in target.refused("continue", "tiny_mac")
    (target.dir / "execution_state.json").write_text('{"target": ')
    assert "--reset" in target.refused("execute", SPEC)
    assert target.run("execute", SPEC, "--reset")["current_stage"] == "branch_gate"


def test_hand_edits_never_crash(target):
    at_the_gate(target)
    rng, whole = random.Random(1), contents(target.dir)
    names = ["execution_state.json", "execution_bundle.json", f"operator_requests/{PLUGIN}-branch_gate.json"]
    for _ in range(60):
        for name in names:
            target.space.put(target.dir / name, whole[name])
        name = rng.choice(names)
        document = place = load(target.dir / name)
        while True:
            key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
            key = "tasks" if place is document and "tasks" in place and rng.random() < 0.6 else key
            if not place[key] or not isinstance(place[key], (dict, list)) or rng.random() < 0.2:
                break
            place = place[key]
        place[key] = rng.choice([None, 7, "", "../x", [], [3], {}, {"id": 1}])
        save(target.dir / name, document)
        for words in ["status", "tiny_mac"], ["continue", "tiny_mac", GO]:
            assert target.space.run("targetgen", *words, status=None).returncode in (0, 1)
    assert all(name.startswith(("spec/", f"{OUT}/tiny_mac/")) for name in files(target.space.root))


def test_killed_at_any_file_it_comes_to_the_same_end(target):
    space, start = target.space, target.space.base / "start"
    target.respond(3)
    target.respond(4)
    env = {"ASAN_OPTIONS": space.env["ASAN_OPTIONS"] + ":detect_leaks=0"}  # which cannot work while traced
    for choice in None, GO, "device_available", GO:
        if choice:
            target.run("answer", "tiny_mac", "--choice", choice)
        words = ["execute", *(["--from-dir", target.dir] if choice else [SPEC])]
        shutil.copytree(target.dir, start)
        target.run(*words)
        wanted = state_of(target.dir), files(target.dir)
        for count in range(1, 100):
            shutil.rmtree(target.dir)
            shutil.copytree(start, target.dir)
            kill = ["strace", "-o", "/dev/null", "-e", f"inject=/^rename:signal=KILL:when={count}"]
            if not space.execute([*kill, MERLINFS, "targetgen", *words], env=env, status=None).returncode:
                break
            target.run(*words)
            assert (state_of(target.dir), files(target.dir)) == wanted
        assert 4 < count < 99
        shutil.rmtree(start)
    assert target.run("status", "tiny_mac")["outcome"] == "completed"


def test_runs_at_once_take_turns(target):
    at_the_gate(target)
    commands = [["execute", SPEC], ["generate", SPEC]] * 4
    commands.insert(3, ["answer", "tiny_mac", "--choice", GO])
    for process in [target.space.spawn([MERLINFS, "targetgen", *words]) for words in commands]:
        assert not process.communicate()[1]
    assert target.go_on()["current_stage"] == "device"


def test_the_manual(target):
    assert manual.follow(target.space.mount(), "docs/targetgen.md").endswith("outcome completed\n")


def test_in_the_tree(target):
    tree, here = target.space.mount(), "targetgen/targets/tiny_mac"
    tree.put("bad spec.yaml", "schema_version: one\n")
    assert "bad spec.yaml:1: schema_version: expected an integer" in tree.refused("targetgen/plan", "bad spec.yaml")
    assert tree.wait(tree.write("targetgen/plan", f"{SPEC} --dry-run")) == "done" and "would_write" in tree.read("targetgen/log")
    assert not list((tree.mnt / "targetgen/targets").iterdir())
    for command in "validate", "explain", "plan", "generate", "stage-mutation":
        assert tree.wait(tree.write(f"targetgen/{command}", SPEC)) == "done"
        assert pairs(tree.read("targetgen/log"))["target"] == "tiny_mac"
    assert pairs(tree.read(f"{here}/status"))["outcome"] == "not_started" and not tree.read(f"{here}/question")
    tree.wait(tree.write("targetgen/execute", f"{SPEC} --out-dir {OUT}"))
    assert "no question is open" in tree.refused(f"{here}/answer", GO)
    tree.sh(f"cd $M/{here} && echo a | tee files/prompts/prompt_00{{3,4}}.response.md && touch answer && cat last/wait")
    assert pairs(tree.read(f"{here}/question"))["recommended"] == "pause_for_branch_switch"
    assert "mark_blocked" in tree.refused(f"{here}/answer", "yes")
    for choice in GO, "device_available", GO:
        assert tree.wait(tree.write(f"{here}/answer", f"{choice}\r")) == "done"
    assert pairs(tree.read(f"{here}/status"))["outcome"] == "completed" and not tree.read(f"{here}/question")
    for line in "tiny_mac", SPEC, f"--target-dir {tree.mnt}/{here}/files":
        tree.wait(tree.write("targetgen/status", line))
        assert pairs(tree.read("targetgen/log"))["outcome"] == "completed"
    tree.sh("grep -r . $M/targetgen >/dev/null")


def test_a_watcher_hears_a_new_target_and_a_new_question(target):
    tree, heard = target.space.mount(), target.space.base / "heard"

    def watch(directory, event):
        with open(heard, "w") as out:
            watcher = tree.spawn(["inotifywait", "-m", "-e", event, "--format", "%f", tree.mnt / directory], stdout=out)
        assert any("established" in line for line in watcher.stderr)

    watch("targetgen/targets", "create")
    target.run("execute", SPEC)
    eventually(lambda: "tiny_mac" in heard.read_text())
    heard.unlink()
    watch("targetgen/targets/tiny_mac", "close_write")
    target.respond(3)
    target.go_on()  # the command line makes no job, so only the files can tell
    eventually(lambda: {"question", "status"} <= set(heard.read_text().split()))


def test_what_is_sent_to_ray(target):
    assert target.space.run("targetgen", "execute", SPEC, "--engine", "ray", status=1).stdout.count("blocked")
    with Dashboard() as dashboard:
        env = {"RAY_ADDRESS": dashboard.address, "LAB_TOKEN": "t"}
        target.run("execute", SPEC, "--engine", "ray", "--dry-run", env=env)
        assert not dashboard.requests
        target.run("execute", SPEC, "--engine", "ray", "--ray-state-root", "records", "--env", "LAB_TOKEN", env=env)
    [(run, job)] = dashboard.jobs.items()
    assert job["entrypoint"] == f"env MERLIN_ROOT={target.space.root} merlinfs targetgen execute --engine local --from-dir {target.dir} --resume"
    assert job["runtime_env"]["env_vars"]["LAB_TOKEN"] == "t"
    record = load(target.space.root / f"records/runs/{run}/run_record.json")
    assert (record["target"], record["workflow"], record["source"]) == ("tiny_mac", "targetgen_execute", "targetgen_execute")
    assert record["metadata"] == {"prompt_backend": "manualllm", "workflow": "evidence_first_target_enablement"}
    assert target.run("status", "tiny_mac")["outcome"] == "planned"


@pytest.mark.slow
def test_on_real_ray(target):
    with shared_cluster() as cluster:
        target.space.env.update(cluster.client_env)
        (cluster.node("head") / "ws").mkdir(exist_ok=True)  # which its MERLIN_ROOT names
        target.run("execute", SPEC, "--engine", "ray", "--out-dir", cluster.directory / "targetgen")
        eventually(lambda: cluster.jobs()[0]["status"] not in ("PENDING", "RUNNING"), 120)
        [job] = cluster.jobs()
        assert "outcome awaiting_response" in target.space.run("ray", "jobs", "logs", job["submission_id"]).stdout
        assert target.run("status", "--target-dir", cluster.directory / "targetgen/tiny_mac")["current_task"] == PLUGIN
