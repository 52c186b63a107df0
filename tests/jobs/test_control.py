import os
import pty
import signal

import pytest
from harness import MERLINFS, eventually, is_alive, pairs

IN = "compile/host/in"


def test_a_job_records_what_it_did(tree):
    job = tree.write(IN, f"{tree.model(script='echo hello')} --label first")
    assert tree.wait(job) == "done"
    assert set(os.listdir(tree.mnt / "jobs/by-label/first")) == {"state", "status", "cmd", "log", "exit", "job.json", "ctl", "artifacts", "profile"}
    assert (tree.read("jobs/1/exit"), tree.read("jobs/1/cmd")) == ("0\n", "compile models/m/m.mlir --target host --label first\n")
    record = tree.job()
    assert record["cache"] == "miss" and record["parent"] is None and record["commands"][0][0] == record["tools"]["iree-compile"]["path"]
    assert list(record["inputs"].values()) == [record["outputs"]["m.mlir"]] == [tree.sh("sha256sum models/m/m.mlir").stdout[:64]]
    assert [line.split()[2] for line in tree.read("events").splitlines()] == ["queued", "running", "done"]
    assert (tree.root / "build/compiled_models/m/host_m_first/m.vmfb").exists()


def test_cancel_ends_every_process(tree):
    escape = "(setsid sh -c 'trap \"\" TERM; echo $$ >escaped.started; exec sleep 600' &); env -i sh -c 'echo $$ >bare.started; exec /bin/sleep 600'"
    job = tree.write(IN, tree.model(script=escape))
    pids = tree.started("escaped"), tree.started("bare")
    tree.write(f"jobs/{job}/ctl", "cancel")
    assert tree.wait(job) == "cancelled" and tree.read(f"jobs/{job}/exit") == "130\n"
    assert not any(map(is_alive, pids))


def test_a_queued_job_says_why_and_cancels_at_once(tree):
    tree.run("jobs", "slots", "1")
    first = tree.write(IN, tree.gated("a"))
    tree.started("a")
    for line, reason in (tree.model("b"), "a CPU slot"), ("models/a", "the directory build/compiled_models/a/host_a"), (f"models/b --after {first}", "job 1"):
        job = tree.write(IN, line)
        eventually(lambda: f"waiting for {reason}" in tree.read(f"jobs/{job}/status"))
        assert tree.read(f"jobs/{job}/state") == "queued\n"
        tree.write(f"jobs/{job}/ctl", "Cancel")
        assert tree.wait(job) == "cancelled"
    assert len(tree.calls()) == 1


def test_slots_and_priority(tree):
    tree.run("jobs", "slots", "2")
    for name in "ab":
        tree.write(IN, tree.gated(name))
        tree.started(name)
    low, high = tree.write(IN, tree.gated("low")), tree.write(IN, f"{tree.gated('high')} --priority 5")
    eventually(lambda: all("CPU slot" in tree.read(f"jobs/{job}/status") for job in (low, high)))
    tree.open_gate("a")
    tree.started("high")
    assert tree.read(f"jobs/{low}/state") == "queued\n"
    tree.sh("echo 3 >$M/jobs/slots")
    tree.started("low")


def test_memory_limits_compiles(tree):
    tree.sh("echo 4 >$M/jobs/slots; echo 400M >$M/jobs/memory")
    tree.write(IN, tree.gated("a"))
    tree.started("a")
    job = tree.write(IN, tree.model("b"))
    eventually(lambda: "waiting for memory" in tree.read(f"jobs/{job}/status"))
    tree.open_gate("a")
    assert tree.wait(job) == "done"


def test_after(tree):
    maker = tree.write(IN, tree.gated(then="mkdir -p later; echo '// made' >later/new.mlir"))
    user = tree.write(IN, "later/new.mlir --after last")
    broken = tree.write(IN, f"{tree.model('bad', 'exit 1')} --after {user}")
    last = tree.write(IN, f"{tree.model('never')} --after {maker},{broken}")
    tree.open_gate()
    assert [tree.wait(job) for job in (maker, user, broken, last)] == ["done", "done", "failed", "failed"]
    assert f"after job {broken}, which is failed" in tree.status(last)["error"] and len(tree.calls()) == 3


def test_timeout(tree):
    ran = tree.run("compile", tree.gated(), "--target", "host", "--timeout", "2s", status=124)
    assert "timed out after 2s" in ran.stderr and tree.status()["state"] == "failed" and not is_alive(tree.started())


def test_retries_and_retry(tree):
    model = tree.model(script='[ "$(wc -l <"$CALLS")" -ge 4 ] || exit 1')
    job = tree.write(IN, f"{model} --retries 1")
    assert tree.wait(job) == "failed" and len(tree.calls()) == 2
    again = tree.write(f"jobs/{job}/ctl", "retry")
    assert tree.wait(again) == "done" and len(tree.calls()) == 4 and tree.status(again)["retry_of"] == str(job)


def test_a_retry_in_a_copy_of_the_workspace_uses_the_copy(space):
    space.use_standin().run("compile", space.model(script="exit 1"), "--target", "host", "--output-dir", "out", status=1)
    eventually(lambda: not space.processes())
    copy = space.neighbour()
    space.execute(["cp", "-a", f"{space.root}/.", copy.root])
    copy.model(script=": mended")
    assert copy.finish(int(copy.run("jobs", "retry", "1").stdout)) == "done"
    assert ": mended" in (copy.root / "out/m.vmfb").read_text()


def test_remove_and_prune(tree):
    for script in "", "exit 1", "exit 2":
        tree.wait(tree.write(IN, tree.model(script=script)))
    running = tree.write(IN, tree.gated("held"))
    assert "cancel it first" in tree.refused(f"jobs/{running}/ctl", "remove")
    assert "unknown request" in tree.refused("jobs/1/ctl", "stop")
    tree.write("jobs/2/ctl", "remove")
    assert not (tree.mnt / "jobs/2").exists()
    assert "say which jobs" in tree.run("jobs", "prune", status=2).stderr
    assert "such as 30d" in tree.run("jobs", "prune", "--older-than", "30", status=2).stderr
    assert "removed 0" in tree.run("jobs", "prune", "--older-than", "1h").stdout
    assert "removed 1" in tree.run("jobs", "prune", "--state", "failed").stdout
    assert [line.split()[0] for line in tree.read("jobs/index").splitlines()[1:]] == ["1", "4", "5", "6"]
    waiter = tree.spawn(["cat", tree.mnt / f"jobs/{running}/wait"])
    tree.open_gate("held")
    assert waiter.communicate()[0] == "done\n"
    tree.run("jobs", "prune", "--older-than", "0s")
    assert tree.write(IN, tree.model()) == 8


def test_links_go_back_to_the_job_before_a_removed_one(tree):
    for script in "echo 1", "echo 2", "exit 1", "exit 2":
        tree.wait(tree.write(IN, f"{tree.model(script=script)} --label mine"))
    here = (tree.mnt / IN).parent
    [output] = (here / "out").iterdir()
    links = here / "last", tree.mnt / "jobs/by-label/mine"
    tree.run("jobs", "prune", "--state", "failed")
    assert [link.resolve().name for link in links] == ["2", "2"]
    tree.write("jobs/2/ctl", "remove")
    assert [link.resolve().name for link in links] == ["1", "1"]
    assert output.resolve() == tree.state / "jobs/1/artifacts"
    tree.run("jobs", "prune", "--older-than", "0s")
    assert not any(link.is_symlink() for link in (*links, output))
    assert not list((tree.state / "pointers/labels").iterdir())


def test_log_follows_a_job_that_has_not_started(space):
    first = space.use_standin().detach("compile", space.gated(), "--target", "host")
    second = space.detach("compile", space.model("n", "echo hello; exit 3"), "--target", "host", "--after", first)
    follower = space.spawn([MERLINFS, "jobs", "log", "-f", second])
    assert "waiting for job 1" in follower.stderr.readline()
    assert "has not ended" in space.run("jobs", "wait", second, "--timeout", "0.1s", status=124).stderr
    space.open_gate()
    assert "hello" in follower.communicate()[0] and follower.returncode == 1


@pytest.mark.parametrize("sent, status, state", [(signal.SIGINT, 130, "cancelled"), (signal.SIGHUP, -signal.SIGHUP, "done")])
def test_ctrl_c_cancels_and_a_closed_terminal_does_not(space, sent, status, state):
    command = space.use_standin().spawn(["env", "--default-signal", MERLINFS, "compile", space.gated(), "--target", "host"], start_new_session=True)
    space.started()
    os.killpg(command.pid, sent)
    assert command.wait() == status
    space.open_gate()
    assert space.finish() == state


def test_progress_on_a_terminal_and_plain_lines_in_a_pipe(space):
    terminal, inside = pty.openpty()
    words = ["compile", space.use_standin().gated(), space.model("n"), "--target", "host"]
    command = space.spawn([MERLINFS, *words], stdout=inside, stderr=inside, env={"TERM": "xterm"})
    shown = b""
    while b"of 2 ended" not in shown:
        shown += os.read(terminal, 4096)
    space.open_gate()
    assert command.wait() == 0 and b"\r\033[K[job 1, " in shown
    piped = space.run(*words)
    assert "job 5 done" in piped.stdout and "\033" not in piped.stdout + piped.stderr


def test_the_env_file_reaches_jobs_and_stays_private(tree):
    env = tree.put(".merlinfs/env", "\ufeff# licences\r\nexport TOKEN='s3 cret'\r\n")
    job = tree.write(IN, tree.gated(then='echo "$TOKEN" >seen'))
    tree.started()
    assert [path.stat().st_mode & 0o777 for path in (env, tree.state / f"jobs/{job}/env")] == [0o600, 0o600]
    tree.open_gate()
    assert tree.wait(job) == "done" and (tree.root / "seen").read_text() == "s3 cret\n"
    assert tree.sh("grep -rl 's3 cret' $M .merlinfs ~/.cache").stdout == ".merlinfs/env\n"
    env.write_text("PATH=/opt/bin:$PATH\n")
    assert "env:1: variables are not expanded" in tree.refused(IN, tree.model())


def test_each_job_has_its_submitters_environment(space):
    space.use_standin().detach("compile", space.gated(), "--target", "host", env={"WHO": "first"})
    assert "[second]" in space.run("compile", space.model("n", 'echo "[$WHO]"'), "--target", "host", env={"WHO": "second"}).stdout
    assert "[]" in space.run("compile", space.model("o", 'echo "[$WHO]"'), "--target", "host").stdout


def test_a_flood_of_output_costs_no_memory(tree):
    job = tree.write(IN, tree.model(script="yes $(seq 500) | head -c 200000000; echo $PPID >m.started; sleep 600"))
    status = open(f"/proc/{tree.started()}/status").read()
    assert (tree.mnt / f"jobs/{job}/log").stat().st_size > 199_000_000 and pairs(tree.read(f"jobs/{job}/status"))["state"] == "running"
    if "libasan" not in open(f"/proc/{tree.started()}/maps").read():
        assert int(status.split("VmHWM:")[1].split()[0]) < 20_000


def test_a_full_queue_refuses(space):
    space.use_standin().run("compile", space.model(), "--target", "host")
    eventually(lambda: not space.processes())
    for job in range(100, 20100):
        os.link(space.state / "jobs/1/record", space.state / f"active/{job}")
    (space.state / "lock").unlink()
    assert "queue is full" in space.run("compile", "models/m", "--target", "host", status=1).stderr


def test_a_newer_format_is_refused_untouched(space):
    space.put(".merlinfs/format", "2\n")
    space.mnt.mkdir()
    for words in ["jobs", "list"], ["cache", "clear"], [space.root, space.mnt]:
        assert "upgrade merlinfs" in space.run(*words, status=1).stderr
    assert os.listdir(space.state) == ["format"]


def test_the_state_can_live_elsewhere_and_ignores_itself(space):
    space.use_standin().sh("git init -q; merlinfs cache clear")
    assert ".merlinfs" not in space.sh("git status --short").stdout
    space.run("compile", space.model(), "--target", "host", env={"MERLINFS_STATE": str(space.home / "state")})
    assert (space.home / "state/jobs/1/artifacts/m.vmfb").exists()


def test_every_command_has_help(space):
    listed = space.run("--help").stdout.split("--help:\n")[1]
    names = [line[2:32].strip() if line[30:32] == "  " else line.strip() for line in listed.splitlines() if line[2] != " "]
    assert len(names) > 20
    for name in names:
        assert space.run(*name.split(), "--help").stdout.startswith("usage: merlinfs "), name
    assert not space.state.exists()


def test_retry_does_not_skip_a_failed_dependency(tree):
    first = tree.write(IN, tree.model("a", "[ -e fixed ] || exit 1"))
    second = tree.write(IN, f"{tree.model('b')} --after {first}")
    assert tree.wait(second) == "failed" and "retry that first" in tree.refused(f"jobs/{second}/ctl", "retry")
    tree.put("fixed", "")
    tree.write(f"jobs/{first}/ctl", "retry")
    assert tree.wait(tree.write(f"jobs/{second}/ctl", "retry")) == "done"


def test_a_line_for_one_directory_holds_up_nobody_else(tree):
    tree.run("jobs", "slots", "2")
    for _ in range(25):
        tree.write(IN, tree.gated())
    assert tree.wait(tree.write(IN, tree.model("other"))) == "done"


def test_two_workspaces_cannot_share_a_state_directory(space):
    env = {"MERLINFS_STATE": str(space.home / "state")}
    space.run("cache", "clear", env=env)
    assert f"holds the jobs of {space.root}" in space.neighbour().run("cache", "clear", env=env, status=1).stderr


@pytest.mark.parametrize("line, value", [("A=1 # checked", "1"), ("A='x ${y} # z' # note", "x ${y} # z"), ("A = a#b c", "a#b c"), ('A="\\$5"', "$5")])
def test_env_values_read_as_in_a_shell(space, line, value):
    space.put(".merlinfs/env", line)
    assert f"[{value}]" in space.use_standin().run("compile", space.model(script='echo "[$A]"'), "--target", "host").stdout


def retried(space, job):
    """The id of the retry, and whether each of its children is new."""
    again = int(space.run("jobs", "retry", job).stdout)
    assert space.finish(again) == "done"
    return again, [child > again for child in space.job(again)["children"]]


def test_a_retry_of_a_suite_keeps_what_its_sweeps_have_done(space):
    space.use_standin().put("suite", f"compile {space.model('a')} {space.model('b', '[ -e fixed ] || exit 1')} --target host\n")
    space.run("suite", "suite", status=1)
    done, failed = space.job(2)["children"]
    space.put("fixed", "")
    again, _ = retried(space, 1)
    space.run("jobs", "remove", "1")
    kept, new = space.job(space.job(again)["children"][0])["children"]
    assert kept == done and new > failed and space.status(kept)["state"] == "done"


def test_a_retry_tells_equal_lines_of_a_suite_apart(space):
    lines = [space.model("a", "[ -e fixed ] || exit 1"), f"{space.model('b')} --after previous", space.model("c"), f"{space.model('b')} --after previous"]
    space.use_standin().put("suite", "".join(f"compile {line} --target host\n" for line in lines))
    space.run("suite", "suite", status=1)
    space.put("fixed", "")
    assert retried(space, 1)[1] == [True, True, False, False]


def test_a_retry_reruns_what_comes_after_a_line_that_was_changed(space):
    rest = f"compile {space.model('b')} --target host --after previous\ncompile {space.model('c', '[ -e fixed ] || exit 1')} --target host\n"
    space.use_standin().put("suite", f"compile {space.model('a')} --target host\n{rest}")
    space.run("suite", "suite", status=1)
    space.put("suite", f"compile {space.model('a')} --target host --label other\n{rest}")
    space.put("fixed", "")
    assert retried(space, 1)[1] == [True, True, True]
