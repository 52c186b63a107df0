"""Asking for an option that no table declares aborts, so code that seldom runs is checked by its source."""

import re

from harness import BUILD, SOURCE

ARGUMENT = r"(?:[^(),]|\([^()]*\))+"
LITERAL = re.compile(rf'\barg_\w+\({ARGUMENT},\s*"([^"]+)"')
# A loop over a list of names, with the call in the lines that it indents.
LOOP = re.compile(r"^( *)FOR_EACH_WORD \((\w+),\s*WORDS\(([^()]*)\)\).*\n((?:\1 .*\n)+)", re.MULTILINE)
TABLE_ROW = re.compile(r'\{"([^"]+)",\s*OPTION_')


def names_asked_for(text):
    names = set(LITERAL.findall(text))
    for _, variable, words, body in LOOP.findall(text):
        if re.search(rf"\barg_\w+\({ARGUMENT},\s*{variable}\b", body):
            names.update(re.findall(r'"([^"]+)"', words))
    return names


def undeclared(space, names):
    return set(space.execute([BUILD / "tests/unit-options", "--undeclared", *names]).stdout.split())


def test_a_misspelt_name_is_found(space):
    text = """    arg_flag(the_plan(step)->args, "dry_run") && arg_given(args,\n "label");
    FOR_EACH_WORD (name, WORDS("after", "lable"))
        arg_set(child, name, NULL);
"""
    assert undeclared(space, names_asked_for(text)) == {"dry_run", "lable"}


def test_every_option_that_the_source_names_is_declared(space):
    texts = {path: path.read_text() for folder in ("core", "targets", "recipes", "fs") for path in (SOURCE / folder).rglob("*.c")}
    asked = {path: names_asked_for(text) for path, text in texts.items()}
    everything = set().union(*asked.values())
    assert len(everything) > 100
    unknown = undeclared(space, everything)
    # A file may parse with a table of its own that is no command's, as mounting does.
    faults = {f"{path.relative_to(SOURCE)}: {name}" for path, names in asked.items() for name in names & unknown - set(TABLE_ROW.findall(texts[path]))}
    assert not faults
