import re

import pytest
from harness import SOURCE
from manual import follow, shown_output

# For each page: how many jobs its commands make, and a pattern for what they print.
PAGES = {
    "README.md": (3, r"\Adone\n.*RVV.*scalar"),
    "docs/tree.md": (4, r"done\nlayer.mlir\nlayer.vmfb\ndone\n\Z"),
    "docs/jobs.md": (3, r"\Adone\n.*label first\n.*removed 0.*\ndefault\n\Z"),
    "docs/compile.md": (7, r"\Adone\ndone\n.*layer.vmfb\ncompiler .*\ndone\n"),
    "docs/tuning.md": (2, r"\Adone\n.*\nwinner .*best.vmfb\nflags\n.*layer_qemu_RVV_1.yaml"),
    "docs/cache.md": (3, r"\Adone\ndone\ncache hit"),
}


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_work(iree, page):
    count, pattern = PAGES[page]
    printed = follow(iree, page)
    assert re.search(pattern, printed, re.DOTALL), printed
    assert " ".join(shown_output(page)) in " ".join(printed.split())
    jobs = [path.name for path in (iree.mnt / "jobs").iterdir() if path.name.isdigit()]
    assert [iree.wait(job) for job in jobs] == ["done"] * count


@pytest.mark.parametrize("line", ["false", "false && true", "true && false", "false && true; true", "false; true", "false | cat", "(false && true; true)", "false && true  # why"])
@pytest.mark.parametrize("rest", ["", "    $ touch later\n"], ids=["last", "not last"])
def test_no_failure_on_a_page_is_missed(space, line, rest):
    page = space.put("page.md", f"    $ touch earlier\n    $ {line}\n{rest}")
    with pytest.raises(AssertionError, match="exited with 1"):
        follow(space, page, cwd=space.root)
    assert (space.root / "earlier").exists()
    assert not (space.root / "later").exists()


def test_a_page_shows_commands_and_their_output(space):
    page = space.put("page.md", "Try:\n\n    $ word=one && echo $word | cat\n    one\n    $ true\n    $ echo two  # why\n    two\n\n    not output\n")
    assert follow(space, page, cwd=space.root).split() == shown_output(page) == ["one", "two"]


def test_links_lead_somewhere():
    for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_architecture_page_names_what_exists():
    page = (SOURCE / "docs/architecture.md").read_text()
    paths = re.findall(r"`((?:core|fs|recipes|targets|tests)/[\w/.]*)`", page)
    assert len(paths) > 50 and [path for path in paths if not (SOURCE / path).exists()] == []
    functions = re.findall(r"`(\w+)`\s+\(`([\w/]+\.[ch])`\)", page)
    assert len(functions) > 15
    assert [name for name, path in functions if not re.search(rf"^\S.*\b{name}\b", (SOURCE / path).read_text(), re.M)] == []


def test_the_architecture_page_has_each_key_of_a_record():
    section = (SOURCE / "docs/architecture.md").read_text().split("## A job's record")[1].split("\n## ")[0]
    struct = re.sub(r"(?s)/\*.*?\*/", "", (SOURCE / "core/job/record.h").read_text().split("} JobRecord;")[0].split("} JobIds;")[1])
    fields = set(re.findall(r"(\w+);", struct)) - {"json"}
    assert len(fields) > 25 and fields - set(re.findall(r"`(\w+)`", section)) == set()
