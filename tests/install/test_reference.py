import re

import pytest
from harness import SOURCE


def commands(space):
    listing = space.run("--help").stdout.partition("Commands")[2]
    return [re.split("  +", line.strip())[0] for line in listing.splitlines() if re.match(r"  \w", line)]


def test_the_committed_reference_is_current(space):
    is_current = (SOURCE / "docs/reference.md").read_text() == space.run("--reference").stdout
    assert is_current, "refresh it with: build/merlinfs --reference >docs/reference.md"


def rendered(space, page):
    path = space.put(page, space.run("--reference", page).stdout)
    said = space.execute(["mandoc", "-Tlint", "-Wwarning", path], status=None).stdout
    assert [line for line in said.splitlines() if "missing date" not in line] == []
    return " ".join(re.sub(".\b", "", space.execute(["mandoc", "-Tascii", "-Owidth=1000", path]).stdout).split())


def test_the_manual_says_all_that_help_says(space):
    manual = rendered(space, "merlinfs.1")
    assert len(commands(space)) > 30
    for command in commands(space):
        for line in space.run(*command.split(), "--help").stdout.splitlines():
            assert " ".join(line.removeprefix("usage:").replace("`", "").split()) in manual


def test_the_tree_manual_has_every_file(tree):
    manual = rendered(tree, "merlinfs.5")
    paths = re.findall(r"^- `(\S+)`: ", tree.run("--reference").stdout.partition("# Tree reference")[2], re.M)
    assert all(path in manual for path in paths)
    patterns = [re.sub(r"\\{\w+\\}", "[^/]+", re.escape(path)) if "/" in path else f"(.*/)?{path}" for path in paths]
    assert tree.wait(tree.write("compile/host/in", tree.model())) == "done"
    found = tree.execute(["find", tree.mnt, "!", "-type", "d", "-printf", "%P\n"]).stdout.split()
    assert [path for path in found if not re.fullmatch("|".join(patterns), path)] == []


@pytest.mark.parametrize("page", ["merlinfs", ""])
def test_an_unknown_page(space, page):
    assert "merlinfs.1, merlinfs.5" in space.run("--reference", page, status=1).stderr
