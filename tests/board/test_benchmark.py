"""Merlin's `benchmark` command. No program upstream prints what it reads any more, so a script does."""

import json

import pytest
from harness import SHARED, needs_shared

from board.rig import RUNTIME, USER, Board, results, said, script

MODEL = """module {
  func.func @main_graph(%x: tensor<2xf32>) -> tensor<2xf32> {
    %y = arith.OP %x, %x : tensor<2xf32>
    return %y : tensor<2xf32>
  }
}
"""
STATS = "dronet_hz=9.5 mlp_hz=20.0 mlp_misses=0 dronet_total=95 mlp_total=200 dronet_fresh=90 mlp_fresh=199 dronet_sensor_generated=600 mlp_sensor_generated=200"
REMOTE = ["benchmark", "spacemitx60", "run-dual-remote", "--binary", "program", "--dronet-vmfb", "out/dronet.vmfb", "--mlp-vmfb", "out/mlp.vmfb"]


def run_directory(space):
    [directory] = space.root.glob("benchmarks/SpacemiTX60/results/dual_model_*")
    return directory


def test_both_actions_through_the_tree(board):
    space = board.space.mount()
    space.put("models/dronet/dronet.mlir", MODEL.replace("OP", "mulf"))
    space.put("models/mlp/mlp.mlir", "\ufeff" + MODEL.replace("OP", "addf").replace("\n", "\r\n"))
    assert space.wait(space.write("benchmark/compile-dual-vmfb", f"spacemitx60 --target host --out-dir {space.root}/out")) == "done"
    both = f"{RUNTIME}/bin/iree-run-module --module=$1 --module=$2 --function=$6 --input=2xf32=3"
    script(space, f'echo "$@"; {both} | tail -1; echo noise=1 >&2; echo "[stats] {STATS}"; printf "Run complete:\\n  total_wall_ms = 1.5\\n  driver=$7\\n"')
    job = space.write("benchmark/run-dual-remote", " ".join([REMOTE[1], *REMOTE[3:], "--mlp-hz 7 --mlp-fn main_graph --profile-cmd 'nice -n 1'"]))
    assert space.wait(job) == "done", space.read(f"jobs/{job}/log")
    directory = run_directory(space)
    assert (directory / "runtime.log").read_text().splitlines()[:2] == ["dronet.vmfb mlp.vmfb 7 10 dronet.main_graph main_graph local-task 1 60 7", "2xf32=6 6"]
    stats = {key: json.loads(value) for key, value in (field.split("=") for field in STATS.split())}
    totals = {"2xf32": "6 6", "total_wall_ms": 1.5, "driver": "local-task"}
    assert json.loads((directory / "summary.json").read_text()) == {"last_stats": stats, "run_complete": totals, "line_count": 6}
    meta = dict(line.split("=", 1) for line in (directory / "run_meta.txt").read_text().splitlines())
    assert (meta["run_id"], meta["remote_target"], meta["mlp_sensor_hz"], meta["profile_cmd"]) == (directory.name, f"{USER}@127.0.0.1", "7", "nice -n 1")
    [result] = results(space)
    assert (result["measurements"][0]["mean"], result["reported"]["dronet_hz"]) == (1.5e6, 9.5)


def test_merlins_env_file_names_the_board_and_the_status_is_the_programs(space):
    board = Board(space)
    board.key.rename(space.home / "key")
    board.known_hosts.rename(space.home / "hosts")
    lines = ["\ufeff# a board", "export REMOTE_HOST=127.0.0.1", f"REMOTE_USER='{USER}'", f"REMOTE_PORT={board.port} # odd", 'SSH_KEY="$HOME/key"',
             f'SSH_EXTRA_OPTS="-o UserKnownHostsFile={space.home}/hosts"', f"REMOTE_DIR={board.top}/there", "PATH=$PATH:/opt",
             "LOCAL_RESULTS_DIR=elsewhere", "LOCAL_RESULTS_DIR="]
    space.put("benchmarks/SpacemiTX60/spacemitx60.env", "\r\n".join(lines))
    space.put("out/dronet.vmfb", "d")
    space.put("out/mlp.vmfb", "m")
    script(space, "cat $1 $2; exit 7")
    space.run(*REMOTE, status=7)
    assert sorted(path.name for path in run_directory(space).iterdir()) == ["run_meta.txt", "runtime.log"]
    assert (run_directory(space) / "runtime.log").read_text() == "dm" and (board.top / "there").is_dir()
    for line in "REMOTE_HOST=$(hostname)", 'REMOTE_DIR="/home/${REMOTE_USER}/runs"', "LOCAL_RESULTS_DIR=$PWD/results":
        space.put("bad.env", f"{line}\n")
        assert "bad.env:1" in said(space.run(*REMOTE, "--env-file", "bad.env", status=1))


def test_a_workspaces_own_scripts(space):
    space.put("config/targets.json", json.dumps({"benchmark_targets": {"mine": {"compile_vmfb_script": "go.sh"}, "gone": {"run_remote_script": "no.sh"}}}))
    space.put("go.sh", 'printf "<%s>" "$@"; exit 5\n')
    assert "<--x><a b>" in said(space.run("benchmark", "mine", "compile-dual-vmfb", "--", "--x", "a b", status=5))
    assert space.run("benchmark", "--dry-run", "mine", "compile-dual-vmfb", "--x").stdout == f"+ bash {space.root}/go.sh --x\n"
    for target in "mine", "gone", "unknown":
        space.run("benchmark", target, "run-dual-remote", status=2)


@pytest.mark.parametrize("words, status, reason", [
    ("compile-dual-vmfb --target arm", 1, "spacemit-riscv"),
    ("compile-dual-vmfb --bogus", 1, "unknown option"),
    ("compile-dual-vmfb", 1, "--dronet-mlir"),
    ("compile-dual-vmfb --dry-run", 2, "goes before"),
    ("run-dual-remote --binary /bin/true", 1, "needs --dronet-vmfb"),
    ("run-dual-remote --binary /bin/true --dronet-vmfb /bin/sh --mlp-vmfb /bin/ls", 1, "has no host"),
])
def test_mistakes(space, words, status, reason):
    assert reason in said(space.use_iree().run("benchmark", "spacemitx60", *words.split(), status=status))


@needs_shared
@pytest.mark.slow
def test_the_sample_models_compile_for_the_board(space):
    models = SHARED / "data/merlin/models"
    space.use_iree().run("benchmark", "spacemitx60", "compile-dual-vmfb", "--mlp-mlir", models / "mlp/mlp.mlir", env={"DRONET_MLIR": str(models / "dronet/dronet.mlir")})
    for name in "dronet", "mlp":
        module = space.root / f"benchmarks/SpacemiTX60/artifacts/vmfb/{name}.vmfb"
        assert f"@{name} " in space.execute([RUNTIME / "bin/iree-dump-module", module]).stdout
        assert b"zvl256b" in module.read_bytes()


def test_the_variable_may_name_a_compiler_on_the_path(space):
    space.use_standin("mine")
    for name in "dronet", "mlp":
        space.model(name)
    env = {"IREE_COMPILE": "iree-compile", "PATH": f"{space.root}/build/mine/tools:{space.env['PATH']}"}
    space.run("benchmark", "spacemitx60", "compile-dual-vmfb", env=env)
    assert len(space.calls()) == 2


def test_options_of_the_job_do_not_reach_the_action(space):
    space.put("config/targets.json", json.dumps({"benchmark_targets": {"mine": {"compile_vmfb_script": "go.sh"}}}))
    space.put("go.sh", 'echo "<$*>"\n')
    assert "<--x>" in space.run("benchmark", "--label", "first", "mine", "compile-dual-vmfb", "--x").stdout
    for name in "dronet", "mlp":
        space.use_standin().model(name)
    job = space.mount().write("benchmark/compile-dual-vmfb", "--timeout 1h --retries 1 --after first spacemitx60 --target host")
    assert space.wait(job) == "done", space.status(job)
