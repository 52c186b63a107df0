"""`results import`, on real uartlogs and on synthetic ones."""

import json

import pytest
from chipyard.rig import HARDWARE
from harness import needs_shared
from results.samples import table

START = 'Script started on 2026-04-15 12:43:02-07:00 [COMMAND="x"]\n'


def imported(space, *words):
    ids = space.run("results", "import", *words).stdout.splitlines()
    return [json.loads((space.state / f"results/{name}.json").read_text()) for name in ids]


def of_text(space, text):
    return imported(space, space.put("run.log", text))


@needs_shared
@pytest.mark.parametrize("ending", [b"\n", b"\r\r\n"])
@pytest.mark.parametrize(
    ("name", "verdict", "code", "cycles", "mean", "samples"),
    [
        ("bench_model_mlp_wide_opu", "failed", 1, 146347847, 179772, [180148, 180256, 179311, 179402, 179746]),
        ("bench_model_tinyllama_opu", "failed", 1, 49918648502, 20951255881, [20951067757, 20951444005]),
        ("bench_model_opu_bench_vit_opu", "failed", 5, 5424894092, None, None),
        ("linux-2018-leela", "passed", 0, 4238328000087, None, None),
    ],
)
def test_real_logs(space, ending, name, verdict, code, cycles, mean, samples):
    (result,) = of_text(space, (HARDWARE / f"uartlogs/{name}.uartlog").read_bytes().replace(b"\n", ending))
    assert (result["verdict"], result["exit_code"], result["target_cycles"]) == (verdict, code, cycles)
    assert [(row["mean"], row["samples"]) for row in result["measurements"]] == ([(mean, samples)] if mean else [])


@needs_shared
def test_real_dispatches_and_killed_runs(space):
    path = HARDWARE / "uartlogs/bench_model_dronet_opu.uartlog"
    rows = [line.split(", ") for line in path.read_text().splitlines() if line.startswith("CYC") and line.count(",") == 4]
    dronet, *killed = imported(space, path, HARDWARE / "uartlogs/killed-runs.tail.txt")
    assert (dronet["model"], dronet["variant"], dronet["measurements"][0]["mean"]) == ("dronet", "OPU", 32414749)
    assert [(row["name"], row["mean"]) for row in dronet["dispatches"]] == sorted(((row[2], int(row[3])) for row in rows), key=lambda row: -row[1])
    assert [run["verdict"] for run in killed] == ["killed"] * 12 + ["unknown"]
    assert (killed[0]["last_dispatch"], killed[0]["last_dispatch_returned"]) == ("main_dispatch_0_reduction_256x64x32_f32", False)


def test_the_other_shapes_of_rows(space):
    rows = "CSV, 64x64x64, ALL, 1200, 436.90\nCSV, 64x64x64, NONE, 9000, 58.25\nCSV, opu_microbench, cyc_per_op, vopacc=4.250, bcast=1.000\n"
    rows += "\033[0;32mBM_main/process_time/real_time \033[m\033[0;33m 1.50 ms  1.4 ms \033[m 10\n\0BM_main/process_time/real_time 2500 us 1 us 9\n"
    rows += "BM_main/process_time/real_time_cv 3.1 % 3 % 2\nCSV, model, variant, a, b, c, d, e, mean\n"
    (result,) = of_text(space, START + rows + "*** FAILED *** simulation timed out after 7 cycles\n")
    assert {row["name"]: row["mean"] for row in result["measurements"]} == {"64x64x64": 1200, "64x64x64/NONE": 9000, "vopacc": 4.25, "bcast": 1, "main": 2e6}
    assert (result["verdict"], result["time"]) == ("timeout", "2026-04-15T19:43:02.000Z")


def test_a_log_that_breaks_off_gives_no_false_number(space):
    (result,) = of_text(space, START + "*** FAILED *** (tohost = 1)\nCSV, m, v, 1000, 0, 0, 0, 0, 10")
    assert (result["verdict"], result["measurements"]) == ("failed", [])


def test_a_guest_that_powers_off_has_not_passed(space):
    first, second = of_text(space, START + "merlinfs: begin\nmerlinfs: end 3\nmerlinfs: begin\n*** PASSED *** after 5 cycles\n")
    assert (first["verdict"], first["exit_code"], second["verdict"]) == ("failed", 3, "unknown")


def test_a_backend_s_accepted_exits_apply(space):
    log = space.put("uartlog", "CSV, m, v, 1, 0, 0, 0, 0, 1\n*** FAILED *** (code = 1) after 5 cycles\n")
    space.run("backend", "config", "saturn_opu_u250", "accept_exit=1")
    (result,) = imported(space, log, "--backend", "saturn_opu_u250", "--hw-config", "mine")
    assert (result["accepted"], result["target"], result["hardware"]) == (True, "saturn_opu", {"name": "mine"})


def test_one_bad_file_imports_nothing(space):
    good = space.put("good", START)
    assert "is no uartlog" in space.run("results", "import", good, "/bin/true", status=1).stderr
    assert "is not a file" in space.run("results", "import", good, "/tmp", status=1).stderr
    assert not list(space.state.glob("results/*"))


def run_of(variant, cycles, ending="*** PASSED *** after 5 cycles\n"):
    return f"Model: m, Variant: {variant}\nCSV, m, {variant}, {cycles}, 0, 0, 0, 0, {cycles}\n{ending}"


def test_logs_are_compared_only_on_hardware_that_is_known(space):
    logs = space.put("a.log", START + run_of("RVV", 200)), space.put("b.log", START + run_of("OPU", 100))
    imported(space, *logs, *logs)
    imported(space, *logs, "--hw-config", "mine")
    rows = table(space.run("results", "compare").stdout)
    assert [(row["hardware"][:8], row["speedup"]) for row in rows] == [("mine", "1.00x"), ("mine", "2.00x")] + [("unknown-", "1.00x")] * 2


def test_a_failure_without_timings_is_never_accepted(space):
    space.run("backend", "config", "saturn_opu_u250", "accept_exit=1")
    (result,) = imported(space, space.put("log", "*** FAILED *** (code = 1) after 5 cycles\n"), "--backend", "saturn_opu_u250")
    assert "accepted" not in result


def test_a_simulator_s_output_has_failed_if_the_program_says_so(space):
    (result,) = of_text(space, run_of("OPU", 100, "*** FAILED *** (tohost = 3)\n"))
    assert (result["verdict"], result["exit_code"]) == ("failed", 3)


def test_runs_in_one_file_keep_their_own_verdicts(space):
    results = of_text(space, run_of("OPU", 100, "*** FAILED *** (code = 3) after 5 cycles\n") + run_of("RVV", 200))
    assert [(result["variant"], result["verdict"]) for result in results] == [("OPU", "failed"), ("RVV", "passed")]


def test_a_row_that_a_terminal_wrapped_gives_no_false_number(space):
    row = "CSV, yolov8_nano, OPU" + ", 412345678" * 6
    (result,) = of_text(space, f"{START}{row[:80]}\n{row[80:]}\n*** PASSED *** after 5 cycles\n")
    assert result["measurements"] == []


@pytest.mark.parametrize(("line", "encoding"), [("{}^M^M\n", "ascii"), ("[12:00:01] {}\n", "ascii"), ("\033[1m{}\033(B\033[m\n", "ascii"), ("{}\r\n", "utf-16")])
def test_logs_as_terminals_and_editors_save_them(space, line, encoding):
    (result,) = of_text(space, "".join(map(line.format, (START + run_of("OPU", 100)).splitlines())).encode(encoding))
    assert (result["variant"], result["measurements"][0]["mean"], result["time"]) == ("OPU", 100, "2026-04-15T19:43:02.000Z")
