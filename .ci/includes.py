#!/usr/bin/python3
"""usage: .ci/includes.py BUILD_DIRECTORY

Checks, from the top of the source tree, that the folders depend on each other in one direction only.
A file uses a folder if it includes a header there, or if its object needs a symbol defined there."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

# A folder may use those on later lines. Those on one line, like the subfolders of one folder, may
# use each other in any way that makes no circle.
ORDER = """
fs
recipes/ray
recipes/dual
recipes/tune
recipes/backends
recipes/chipyard
recipes/run
recipes/player
recipes/results
recipes
targets/merlin
targets/compile
targets/model
targets/tensor
targets/iree
targets
core/commands
core/runner
core/archive core/git core/http core/ray core/ssh
core/store
core/plan
core/job
core/op
core/hash
core/base
"""
RANKS = {folder: rank for rank, line in enumerate(ORDER.splitlines()) for folder in line.split()}
TOP_FOLDERS = sorted({folder.split("/")[0] for folder in RANKS})

NOT_IN_CORE = {"merlin", "iree", "model", "models", "mlir", "onnx", "vmfb"}
CPUINFO_KEYS = {Path("core/base/system.c"): ['"model name"', '"model"']}  # the CPU's model

LITERAL_OR_COMMENT = re.compile(r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | (/\*.*?\*/ | //[^\n]*) """, re.S | re.X)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Use(NamedTuple):
    user: Path
    used: Path
    description: str


def code_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A file's numbered lines, without comments."""

    def drop_comment(match: re.Match[str]) -> str:
        return "\n" * match[0].count("\n") if match[1] else match[0]

    return enumerate(LITERAL_OR_COMMENT.sub(drop_comment, path.read_text()).split("\n"), start=1)


def includes(path: Path) -> list[tuple[int, str]]:
    return [(number, match[1]) for number, line in code_lines(path) if (match := INCLUDE.match(line))]


def uses_of_headers(files: list[Path]) -> Iterator[Use]:
    for path in files:
        for number, name in includes(path):
            for header in path.parent / name, Path(name):
                if header.is_file():
                    yield Use(path, Path(os.path.relpath(header)), f"{path}:{number} includes {name}")
                    break


def symbols(build: Path, files: list[Path], kind: str) -> Iterator[tuple[Path, str]]:
    """The global symbols that nm's option `kind` selects, each with its source file."""
    commands = json.loads((build / "compile_commands.json").read_text())
    sources = {str(build / entry["output"]): Path(os.path.relpath(build / entry["file"])) for entry in commands}
    objects = [name for name, source in sources.items() if source in files]
    listing = subprocess.check_output(["nm", "--portability", "--print-file-name", "--extern-only", kind, *objects], text=True)
    for line in listing.splitlines():
        name, _, fields = line.rpartition(": ")
        yield sources[name], fields.split()[0]


def uses_of_symbols(build: Path, files: list[Path]) -> Iterator[Use]:
    definers = {symbol: source for source, symbol in symbols(build, files, "--defined-only")}
    for source, symbol in symbols(build, files, "--undefined-only"):
        if symbol in definers:
            yield Use(source, definers[symbol], f"{source} needs {symbol} of {definers[symbol]}")


def ranked_folder(path: Path) -> str:
    """The folder by which ORDER ranks a file."""
    return "fs" if path.parts[0] == "fs" else "/".join(path.parent.parts[:2])


def goes_downward(use: Use) -> bool:
    user, used = ranked_folder(use.user), ranked_folder(use.used)
    return user in RANKS and used in RANKS and RANKS[user] <= RANKS[used]


def check_order(files: list[Path], uses: list[Use]) -> Iterator[str]:
    for folder in sorted({ranked_folder(path) for path in files} - set(RANKS)):
        yield f"{folder}/ is not in the order of folders; add it to .ci/includes.py"
    for use in uses:
        if not goes_downward(use):
            yield f"{use.description}, but {ranked_folder(use.used)}/ is not below {ranked_folder(use.user)}/"


def parting_folders(use: Use) -> tuple[Path, Path]:
    """The two folders where the files' paths part, so that a folder answers for its subfolders."""
    user, used = use.user.parent, use.used.parent
    depth = len(Path(os.path.commonpath([user, used])).parts) + 1
    return Path(*user.parts[:depth]), Path(*used.parts[:depth])


def check_circles(uses: list[Use]) -> Iterator[str]:
    graph: dict[Path, dict[Path, list[str]]] = defaultdict(dict)
    for use in filter(goes_downward, uses):  # check_order() reports the others
        user, used = parting_folders(use)
        if user != used:
            graph[user].setdefault(used, []).append(use.description)
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle: list[Path] = error.args[1][::-1]
        links = list(zip(circle, circle[1:]))
        examples = [f"\n    {description}" for user, used in links for description in graph[user][used][:3]]
        yield "a circle of folders: " + " > ".join(map(str, circle)) + "".join(examples)
        user, used = min(links, key=lambda link: len(graph[link[0]][link[1]]))
        del graph[user][used]  # so that the next round finds another circle


def check_libfuse(files: list[Path]) -> Iterator[str]:
    for path in files:
        for number, name in includes(path):
            if name.startswith(("fuse", "cuse")) and path.parts[0] != "fs":
                yield f"{path}:{number} includes {name}, but only fs/ may see libfuse"


def check_words_in_core(files: list[Path]) -> Iterator[str]:
    """Comments are exempt, since Merlin may be the reason for a rule."""
    for path in (path for path in files if path.parts[0] == "core"):
        for number, line in code_lines(path):
            for key in CPUINFO_KEYS.get(path, []):
                line = line.replace(key, "")
            words = {word.lower() for word in WORD.findall(re.sub(r"\\.", " ", line))}
            for word in sorted(words & NOT_IN_CORE):
                yield f"{path}:{number} says `{word}`, which core/ must not know"


def main(build: Path) -> int:
    files = sorted(path for top in TOP_FOLDERS for path in Path(top).rglob("*.[ch]"))
    uses = [*uses_of_headers(files), *uses_of_symbols(build, files)]
    problems = [*check_order(files, uses), *check_circles(uses), *check_libfuse(files), *check_words_in_core(files)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
