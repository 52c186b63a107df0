"""Every command, option and choice in Merlin's CLI reference is accepted by the real parser."""

import re

import pytest
from harness import SHARED, needs_shared

REFERENCE = SHARED / "seeds/cli-reference.txt"


def read_tables():
    """{command: [(names, takes a value, choices)]}, and the subcommands of each command."""
    tables, subcommands = {}, {}
    for section in REFERENCE.read_text().split("usage: uv run tools/")[1:]:
        usage, _, rows = section.partition("\n\n")
        command = tuple(word for word in usage.partition("[")[0].replace(".py", "").split() if word != "merlin")
        if found := re.search(r"\]\s+\{([\w,-]+)\}\s+\.\.\.", usage):
            subcommands[command] = found[1].split(",")
        for cells in (row.split("\t") for row in rows.splitlines() if row.startswith("`") and "\t" in row):
            names = re.findall("`(.*?)`", cells[0])
            takes_value = bool(re.search(re.escape(names[0]) + r" [A-Z{]", usage))
            tables.setdefault(command, []).append((names, takes_value, re.findall(r"\w[\w-]*", cells[3])))
    return tables, subcommands


TABLES, SUBCOMMANDS = read_tables() if REFERENCE.exists() else ({}, {(): []})


def leaves(space, command):
    """The whole commands that begin with these words. The reference stops short of Ray's third words."""
    if command in SUBCOMMANDS:
        return [leaf for word in SUBCOMMANDS[command] for leaf in leaves(space, (*command, word))]
    if command in (("benchmark",), ("setup",)):
        [choices] = {tuple(choices) for names, _, choices in TABLES[command] if choices and not names[0].startswith("-")}
        return [(*command, *["spacemitx60"] * (command == ("benchmark",)), choice) for choice in choices]
    asked = re.search("needs one of: (.*)", space.run(*command, "--dry-run", status=None).stderr)
    return [(*command, word) for word in asked[1].split(", ")] if asked else [command]


def spellings(command):
    for names, takes_value, choices in TABLES.get(command, []):
        for name in (name for name in names if name.startswith("-")):
            yield from ([name, value] for value in choices or ["1"]) if takes_value else [[name]]


@needs_shared
@pytest.mark.parametrize("family", SUBCOMMANDS[()])
def test_every_command_and_option_is_accepted(space, family):
    """Options are parsed in order, so the parser has accepted them all if it gets as far as a last, bad one."""
    tried = 0
    for leaf in leaves(space, (family,)):
        for shared in [[], *spellings(leaf[:1])]:
            for own in [[], *spellings(leaf)] if len(leaf) > 1 else [[]]:
                # A family's options stand before its subcommand. What follows `benchmark`'s is not parsed.
                last = ["--last-one", *leaf[1:]] if family == "benchmark" else [*leaf[1:], *own, "--last-one"]
                assert "unknown option --last-one;" in space.run(family, *shared, *last, status=2).stderr
                tried += 1
    assert tried > 3


@needs_shared
def test_the_drift_check_agrees(space):
    space.put("docs/reference/cli.md", REFERENCE.read_text())
    assert int(space.run("ci", "cli-docs-drift").stdout.split()[1]) > 150
