"""Whatever goes wrong is a failure with its cause, and leaves nothing running on the board."""

import contextlib
import os
import random
import signal
import socket

from harness import eventually, is_alive, needs_root

from board.rig import LAYER, QUICK, RUNTIME, USER, Board, artifacts, results, said, script


def log_of(space, job):
    return space.run("jobs", "log", job, status=None).stdout + space.run("jobs", "status", job).stdout


def put_noise(space, name, size):
    return space.put(name, random.Random(name).randbytes(size))


def test_cancel_ends_a_stubborn_program_and_its_runaway_children(any_board):
    space, marks = any_board.space, any_board.top
    job, pid = any_board.start_sleeper(f"trap '' TERM HUP; setsid sleep 999 & echo $! >{marks}/a; env -i sleep 999 & echo $! >{marks}/b")
    space.run("jobs", "cancel", job)
    assert space.finish(job) == "cancelled"
    eventually(lambda: not any(is_alive(one) for one in (pid, int((marks / "a").read_text()), int((marks / "b").read_text()))))
    assert any_board.is_tidy() and not results(space)


def test_a_timeout_ends_the_program(any_board):
    mark = any_board.top / "pid"
    any_board.run(script(any_board.space, f"echo $$ >{mark}; exec sleep 999"), "--timeout", "4s", status=124)
    assert not is_alive(int(mark.read_text()))
    assert [result["verdict"] for result in results(any_board.space)] == ["timeout"]


def test_a_dropped_link(link):
    job, pid = link.board.start_sleeper()
    link.cut()
    assert link.board.space.finish(job) == "failed"
    assert "was lost" in log_of(link.board.space, job) and not results(link.board.space)
    eventually(lambda: not is_alive(pid) and link.board.is_tidy())


def test_a_frozen_link_fails_the_job_and_frees_the_board(link):
    board = link.board
    job, pid = board.start_sleeper()
    link.freeze()
    assert board.space.finish(job) == "failed"
    assert "has not answered for 4 s" in log_of(board.space, job)
    board.configure(port=link.port, timeout="").run(script(board.space, f"! grep -qs '^State:.[RS]' /proc/{pid}/status"))


def test_a_connection_serves_the_next_jobs_until_its_grounds_change(board):
    space, words = board.space, (script(board.space, "cp a b"), "--file", put_noise(board.space, "a", 9_000_000))
    for _ in range(3):
        board.run(*words)
        assert (artifacts(space) / "b").read_bytes() == (space.root / "a").read_bytes()
    job, pid = board.start_sleeper()
    space.run("jobs", "cancel", job)
    assert space.finish(job) == "cancelled" and not is_alive(pid)
    board.run(*words)
    assert (board.top / "log").read_text().count("Accepted") == 1
    with open(board.known_hosts, "a") as hosts:
        hosts.write(f"@revoked * {board.host_key}\n")
    assert "is revoked" in board.refuses()


def test_a_kept_connection_ends_by_itself_and_a_dead_one_is_replaced(link):
    board, program = link.board, script(link.board.space, "true")
    for fault in link.freeze, link.cut:
        board.run(program)
        eventually(board.is_tidy)
        fault()
        board.run(program)
    link.cut()
    board.configure(port=link.port, keep="1s").run(program)
    eventually(lambda: not board.space.processes("merlinfs-ssh"))
    board.configure(keep="no").run(program)
    assert not board.space.processes("merlinfs-ssh")


def test_a_silent_program_is_no_frozen_link(board):
    board.configure(timeout="3s").run(script(board.space, "sleep 13"))


def test_a_server_that_says_nothing(board):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert "has not answered" in board.configure(port=mute.getsockname()[1], timeout="3s").refuses()


def test_a_killed_supervisor_leaves_nothing_on_the_board(board):
    job, pid = board.start_sleeper()
    for process in board.space.processes():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended since
            if os.readlink(f"/proc/{process}/exe").endswith("/merlinfs"):
                os.kill(process, signal.SIGKILL)
    assert board.space.finish(job) == "lost"
    eventually(lambda: not is_alive(pid))
    board.run(script(board.space, "true"))


def test_a_killed_shell_is_no_pass(board):
    assert "without an answer" in board.refuses(script(board.space, "kill -KILL $(ps -o ppid= -p $PPID) $PPID"))


def test_a_partial_upload_is_never_run(link):
    board, space = link.board, link.board.space
    put_noise(space, "big", 12_000_000)
    words = script(space, f"echo ran >>{board.top}/ran; cp big back"), "--file", "big"
    link.limit, link.then = 5_000_000, link.cut
    assert "was lost" in board.refuses(*words)
    eventually(board.is_tidy)
    assert max(board.stored()) < 1000 and not (board.top / "ran").exists()
    board.run(*words)
    assert (artifacts(space) / "back").read_bytes() == (space.root / "big").read_bytes()


def test_files_are_sent_once_by_content_unless_they_are_cut_short(link):
    board, space = link.board, link.board.space
    program = script(space, "cat *.bin | wc -c >size")
    board.run(program, "--file", put_noise(space, "a.bin", 3_000_001))
    (space.root / "a.bin").rename(space.root / "b.bin")
    link.sent = 0
    board.run(program, "--file", "b.bin")
    assert link.sent < 50_000
    stored = max(board.store.iterdir(), key=lambda path: path.stat().st_size)
    stored.chmod(0o700)
    os.truncate(stored, 4096)
    board.run(program, "--file", "b.bin")
    assert int((artifacts(space) / "size").read_text()) == 3_000_001


def test_the_store_drops_what_was_used_longest_ago(board):
    board.configure(store="1M")
    for size in 300_001, 300_002, 300_003, 300_001, 300_004:
        board.run(script(board.space, "true"), "--file", put_noise(board.space, f"f{size}", size))
    assert board.stored()[1:] == [300_001, 300_003, 300_004]


def test_on_the_board_only_our_own_files_go_and_none_is_open_to_others(board):
    mine = board.space.put(board.dir / "merlinfs-run-notes/mine", "")
    left = board.space.put(board.dir / "merlinfs-run-01234567-89ab-cdef-0123-456789abcdef/part", "")
    board.run(script(board.space, "stat -c %a . >mode"), "--file", put_noise(board.space, "weights", 100))
    assert mine.exists() and not left.exists() and (artifacts(board.space) / "mode").read_text() == "700\n"
    assert not any(path.stat().st_mode & 0o077 for path in (board.store, *board.store.iterdir()))


@needs_root
def test_a_full_disk(any_board):
    space = any_board.space
    small = space.base / "it's $small"
    small.mkdir()
    space.execute(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", small])
    any_board.configure(dir=small)
    log = any_board.refuses(script(space, "true"), "--file", put_noise(space, "big", 20_000_000))
    assert "No space left" in log and "disk is full" in log and not results(space)
    any_board.run(script(space, "true"), "--file", put_noise(space, "fits", 1_000_000))


def test_one_job_at_a_time_however_the_board_is_named(board):
    other = board.space.neighbour()
    other.env["MERLINFS_LOCKS"] = str(other.base / "locks-of-another-machine")
    other.put(other.home / ".ssh/config", f"Host alias\n HostName 127.0.0.1\n Port {board.port}\n User {USER}\n", 0o600)
    board.configure(space=other, host="alias", port="", dir="elsewhere")
    first, pid = board.start_sleeper()
    second, third = (other.detach("run", "spacemit_x60", script(other, f"! grep -qs '^State:.[RS]' /proc/{pid}/status")) for _ in range(2))
    eventually(lambda: "another job is using" in log_of(other, second))
    other.run("jobs", "cancel", second)
    assert other.finish(second) == "cancelled" and is_alive(pid)
    eventually(lambda: "another job is using" in log_of(other, third))
    board.space.run("jobs", "cancel", first)
    assert other.finish(third) == "done"


def test_a_program_that_takes_long_to_read_keeps_its_turn(board):
    space, order = board.space, board.top / "order"
    large = script(space, f"echo large >>{order}; exit", "large")
    os.truncate(large, 100_000_000)
    small = script(space, f"echo small >>{order}", "small")
    jobs = [space.detach("run", "spacemit_x60", program) for program in (large, small)]
    assert [space.finish(job) for job in jobs] == ["done", "done"]
    assert order.read_text() == "large\nsmall\n"


def test_the_runtime_comes_from_the_recipes_build_else_from_the_board(space):
    board = Board(space.use_iree()).configure(runtime="PATH")
    assert "see `runtime`" in board.refuses(LAYER, *QUICK) and not results(space)
    assert "on its PATH" in said(space.run("backend", "check", "spacemit_x60", status=1))
    [tool] = RUNTIME.glob("lib/*/site-packages/iree/_runtime_libs/iree-benchmark-module")
    (board.bin / tool.name).symlink_to(tool)
    assert "sending iree" not in board.configure(runtime="").run(LAYER, *QUICK)
    assert f"runtime {board.bin}/{tool.name}" in said(space.run("backend", "check", "spacemit_x60"))
    space.put(f"build/spacemit-merlin-release/tools/{tool.name}", tool.read_bytes(), 0o755)
    assert "sending iree" in board.run(LAYER, *QUICK)
