"""A supervisor that has finished a compile may take the next job, which must not be able to tell."""

import signal

from harness import eventually

SAY = 'echo "by $PPID in $COLOUR"'


def chain(space, *jobs):
    """Runs each (script, environment) right after the one before, and gives what each said."""
    ids = [space.detach("compile", space.gated(), "--target", "host", env=jobs[0][1])]
    for number, (script, env) in enumerate(jobs):
        model = space.model(f"m{number}", f"{SAY}\n{script}")
        ids.append(space.detach("compile", model, "--target", "host", "--after", ids[-1], env=env))
    space.open_gate()
    assert space.finish(ids[-1]) == "done"
    return [next(line for line in space.run("jobs", "log", job).stdout.splitlines() if line.startswith("by ")).split()[1:4:2] for job in ids[1:]]


def test_a_supervisor_keeps_to_one_environment(space):
    red, blue = ("", {"COLOUR": "red"}), ("", {"COLOUR": "blue"})
    said = chain(space.use_standin(), red, red, blue, red)
    assert [colour for _, colour in said] == ["red", "red", "blue", "red"]
    assert said[0][0] == said[1][0] != said[2][0] != said[3][0]


def test_one_whose_job_left_a_process_takes_no_other(space):
    """Cancelling the next job would end that process."""
    first, second = chain(space.use_standin(), ("setsid sleep 100 >/dev/null 2>&1 &", {}), ("", {}))
    assert first[0] != second[0]


def test_a_late_cancel_of_its_earlier_job_is_ignored(space):
    job = space.use_standin().detach("compile", space.gated(), "--target", "host")
    space.started()
    [supervisor] = space.processes("merlinfs-job")
    space.execute(["/bin/kill", "--queue", job + 1, "--signal", int(signal.SIGRTMIN), supervisor])
    space.open_gate()
    assert space.finish(job) == "done"


def test_a_spare_that_dies_as_it_is_given_a_job_is_replaced(space):
    space.use_standin()

    def stopped_spare():
        space.run("compile", space.model(), "--target", "host")
        return [pid for pid in space.processes("merlinfs-spare") if not space.execute(["kill", "-STOP", pid], status=None).returncode]

    eventually(stopped_spare)
    job = space.detach("compile", space.model(), "--target", "host")
    space.kill("merlinfs-spare")
    assert space.finish(job) == "done"


def test_a_log_has_its_own_jobs_umask(space):
    first = space.use_standin().detach("compile", space.gated(), "--target", "host", umask=0)
    second = space.detach("compile", space.model("next"), "--target", "host", "--after", first, umask=0o077)
    space.open_gate()
    space.finish(second)
    assert [(space.state / f"jobs/{job}/log").stat().st_mode & 0o777 for job in (first, second)] == [0o666, 0o600]
