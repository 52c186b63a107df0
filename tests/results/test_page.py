import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from harness import eventually
from results.browser import Browser
from results.samples import PLAYED, around, checked, counted, fill, step, store, timing

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture
def browser(space):
    opened = Browser(space)
    yield opened
    complaints = opened.complaints()
    opened.close()
    assert not complaints


def width(browser, selector):
    return browser.all(selector, "node.getBoundingClientRect().width")


def test_five_results(space, browser):
    space.use_standin().run("compile", space.model(), "--target", "host")  # job 1 has a log
    store(space, 1, "scalar", [7e6, 8e6, 9e6])
    store(space, 2, "RVV", around(3e6))
    store(space, 3, "RVV", around(2e6), dispatches=[timing([3e5], "hot"), timing([1e5], "cold")], compiler="3.9")
    store(space, 4, "close", [7e6, 8.2e6, 9.4e6])
    store(space, 5, "wrong", around(1e6), verdict="failed")
    page = space.mount().mnt / "reports/index.html"
    browser.open(page)
    assert browser.requests() == [page.as_uri()]
    assert browser.all("summary", "node.innerText.split('\\n').join(' ')") == [
        "scalar 8.000 ms ±12.5% baseline log not checked",
        "RVV 2.000 ms ±0.8% 4.00× not checked",
        "close 8.200 ms ±14.6% ≈ 0.98× within noise not checked",
        "wrong 1.000 ms ±0.8% failed not checked",
    ]
    bars = width(browser, "summary .bar")
    assert bars[0] / bars[1] == pytest.approx(4, rel=0.01)
    assert width(browser, ".range")[0] == pytest.approx(bars[1], rel=0.01)
    assert "mlp wrong on host (failed)" in browser.all(".alert")[0]
    assert browser.all(".history h3") == ["History of 5 runs"]
    assert browser.all(".dispatches .line") == ["hot300.0 µs", "cold100.0 µs"]

    browser.value("document.querySelectorAll('summary')[1].click()")
    assert "3.9" in eventually(lambda: browser.all("dd"))
    x, y = browser.all("svg", "[node.getBoundingClientRect().left + 60, node.getBoundingClientRect().top + 5]")[0]
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
    assert eventually(lambda: browser.all(".history p")[0]).startswith("scalar · 8.000 ms · job 1 passed")
    links = [Path(unquote(urlparse(link).path)) for link in browser.all("a[href]", "node.href")]
    assert {link.relative_to(space.mnt).as_posix() for link in links} == {"jobs/1/log", "results/3.json"}
    assert all(link.read_text() for link in links)


def test_checks_and_shapes(space, browser):
    short, long = {"shapes": ["1x16xi64"] * 3}, {"shapes": ["1x128xi64"] * 3}
    store(space, 1, "old", around(1e6), shapes=None, check={"values": 8, "largest_error": 0})
    store(space, 2, "scalar", around(8e6), **short, check=checked(), peak_memory=23_400_000, module_size=900, made_up_inputs=True, artifact_sha256="a")
    store(space, 3, "again", around(2e6), **short, artifact_sha256="a", unchecked="ONNX Runtime is not installed")
    store(space, 4, "scalar", around(64e6), **long, check=checked("expect"))
    store(space, 5, "RVV", around(16e6), **long, verdict="failed", check=checked(cosine=-0.02, non_finite=2, difference="output 0 differs"))
    store(space, 6, "rushed", around(32e6), **long, hardware={"name": "desk", "cores": 2}, load=9)
    store(space, 7, "default", around(5e5), model="program", shapes=None, command="run host program")
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all(".title .shapes") == ["shapes unknown", "inputs 1x16*3", "inputs 1x128*3"]
    assert browser.all(".overview td:first-child") == ["mlp shapes unknown", "mlp inputs 1x16*3", "mlp inputs 1x128*3", "program "]
    assert browser.all(".check") == [
        "agrees with IREE, which shares the compiler: largest error 0",
        "agrees with ONNX Runtime: largest error 0.117, cosine 0.9992, 0 non-finite",
        "not checked: ONNX Runtime is not installed",
        "agrees with the expected outputs: largest error 0.117, cosine 0.9992, 0 non-finite",
        "not checked",
        "differs from ONNX Runtime: largest error 0.117, cosine -0.0200, 2 non-finite",
    ]
    assert browser.all("summary > :nth-child(5)") == ["baseline", "baseline", "–", "baseline", "2.00×", "wrong", "baseline"]
    assert browser.all(".good") == []
    browser.value("document.querySelectorAll('summary')[1].click()")
    assert {"1x16xi64, 1x16xi64, 1x16xi64 (made up)", "23.4 MB", "900 bytes"} <= set(eventually(lambda: browser.all("dd")))
    browser.resize(400, 800)
    assert browser.value("document.documentElement.scrollWidth") <= 400


def test_the_players_results_and_profiles(space, browser):
    steps = [step("matmul", 1500, 3, vector=True, line=12, file="layer.mlir"), step("fill", 500, 1, vector=False)]
    store(space, 1, "scalar", **counted(8000), accelerator=False)
    store(space, 2, "RVV", **counted(2000), dispatches=steps, profile="in-call", memory=4096)
    store(space, 3, "RVV", **counted(500), only_dispatch="*matmul*")
    store(space, 4, "RVV", **counted(900), processor_word=17)
    store(space, 5, "RVV", around(1e6), dispatches=[timing([30], "old", "cycles"), timing([10], "older", "cycles")])
    store(space, 6, "OPU", **PLAYED, verdict="failed", fault="illegal instruction in matmul")
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all(".card[id] > .title", "[...node.children].slice(2).map(child => child.textContent)") == [
        ["host · desk"],
        ["host · desk · by the player"],
        ["only dispatch *matmul*", "host · desk · by the player"],
        ["host · desk · by the player · processor word 0x11"],
    ]
    assert browser.all(".good") == ["4.00×"] * 2  # the overview has it too
    assert "no accelerator instruction" in browser.all(".notes")
    assert browser.all(".dispatches .line", "node.innerText.split('\\n').join(' | ')") == [
        "old | 30.00 cycles | 75.0%",
        "older | 10.00 cycles | 25.0%",
        "matmul | 3 calls · vector · layer.mlir:12 | 1500 instr | 75.0%",
        "fill | 1 call · scalar | 500 instr | 25.0%",
    ]
    browser.value("document.querySelectorAll('summary').forEach(node => node.click())")
    eventually(lambda: {"4,096 bytes", "illegal instruction in matmul"} <= set(browser.all("dd")))


def test_a_result_without_shapes_says_so_among_those_with_them(space, browser):
    store(space, 1, "default", around(4e6), shapes=None)
    store(space, 2, "O3", around(1e6))
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all(".notes:not(.check)") == ["shapes unknown"] * 2
    assert browser.all(".history h3") == ["History of 2 runs, 1 of unknown shapes"]
    assert browser.all(".good") == []


def test_a_written_report_links_to_logs_without_a_mount(space, browser):
    space.run("run", "host", "/usr/bin/true")
    space.run("results", "report", "-o", space.base / "report.html")
    assert browser.open(space.base / "report.html").all("summary a", "node.href") == [(space.state / "jobs/1/log").as_uri()]


def test_labels_stay_text(space, browser):
    text = """</script></noscript><!--<script><img src=x onerror="document.title='run'">&amp; ${x} @data@ \\ '"""
    for job, model in enumerate([text, "__proto__", "b", "c", text], 1):
        measured = [timing(around(job), text, text)]
        store(space, job, text, model=model, backend=text, hardware={"name": text}, measurements=measured, dispatches=measured, flags=[text], verdict=text, shapes=[text], unchecked=text, check=checked(text, difference=text))
    browser.open(space.mount().mnt / "reports/index.html")
    browser.value("document.querySelector('summary').click()")
    eventually(lambda: browser.all("dd"))
    assert browser.all("img") == [] and browser.value("document.title") == "Results of ws"
    assert text in browser.all("h2") and set(browser.all("summary .name, .dispatches .name")) == {text}


def test_five_thousand_results(space, browser):
    fill(space, 5000)
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all("header p")[0].startswith("5,000 results · 9 models")
    assert len(browser.all(".history")) == 27 and len(browser.all(".overview tr")) == 10
    assert browser.value("document.querySelectorAll('*').length") < 5000
    for pixels in 1920, 800, 400:
        browser.resize(pixels, 800)
        assert browser.value("document.documentElement.scrollWidth") <= pixels
    browser.value("search.value = 'DRONET xsmt'; search.dispatchEvent(new Event('input'))")
    assert browser.all("h2") == ["dronet", "dronet.q.int8"]


def test_long_lists_are_folded_but_failures_are_not(space, browser):
    for job in range(1, 31):
        store(space, job, f"v{job}", around(job), verdict="passed" if job < 30 else "killed")
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all("summary .name") == [f"v{job}" for job in [*range(1, 9), 30]]
    browser.value("document.querySelector('.card button').click()")
    assert len(browser.all("summary")) == 30


def test_no_results(space, browser):
    assert browser.open(space.mount().mnt / "reports/index.html").all("header p")[0].startswith("No results yet")


def test_a_result_from_elsewhere_is_kept_and_not_linked_to_a_log_here(space, browser):
    store(space, 1, "theirs", around(1e6))
    space.run("run", "host", "/usr/bin/true")
    browser.open(space.mount().mnt / "reports/index.html")
    assert browser.all("summary", "[node.firstChild.innerText, !!node.querySelector('a')]") == [["theirs", False], ["from=/usr/bin", True]]


def test_a_search(space, browser):
    candidates = [{"name": f"c{number}", "fate": "passed", "cost": 9e6 / number} for number in range(1, 400)]
    candidates[1:1] = [{"name": "<b>coarse", "fate": "wrong", "reason": "value 3 </script>"}]
    effects = [{"choice": "tiling=early", "factor": 4.5}, {"choice": "level=O3", "fate": "does not compile"}]
    store(space, 1, "default", around(9e6))
    store(space, 2, "tuned", around(1e6), search={"winner": "c9", "gain": "9x", "ending": "the budget is spent", "effects": effects, "candidates": candidates})
    store(space, 3, "tuned", around(1e6))
    store(space, 4, model="odd", search={"effects": 3, "candidates": [7, {"cost": "x"}]})
    space.run("results", "report", "-o", "page.html")
    browser.open(space.root / "page.html")
    assert browser.all(".card:first-of-type summary .name") == ["default", "tuned"]
    assert browser.all(".search .line") == ["tiling=early4.50×", "level=O3does not compile"]
    assert "gain 9xtried 400 (passed 399, wrong 1); the budget is spent" in browser.all(".search .title")[0]
    assert "wrong: <b>coarse: value 3 </script>" in browser.all(".search p")
    assert len(browser.all(".search circle")) == 299 and len(browser.all(".search .rejected")) == 1
