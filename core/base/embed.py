#!/usr/bin/env python3
"""Usage: embed.py SOURCE_ROOT OUTPUT.c FILE...  Writes the table that embedded.h declares.

A FILE may also have been built, below the working directory."""

import sys
from pathlib import Path


def name_of(file: Path, root: Path) -> Path:
    """Either tree may lie within the other."""
    names = [file.relative_to(tree) for tree in (root, Path.cwd()) if file.is_relative_to(tree)]
    return min(names, key=lambda name: len(name.parts))


def main(root: Path, output: Path, files: list[Path]) -> None:
    arrays, rows = [], []
    for number, file in enumerate(sorted(files)):
        values = ",".join(str(byte) for byte in file.read_bytes() + b"\0")
        arrays.append(f"static const unsigned char text{number}[] = {{{values}}};\n")
        rows.append(f'    {{"{name_of(file, root)}", (const char *)text{number}, sizeof text{number} - 1}},\n')
    table = f"const Embedded embedded_files[] = {{\n{''.join(rows)}    {{0}},\n}};\n"
    output.write_text('#include "core/base/embedded.h"\n' + "".join(arrays) + table)


if __name__ == "__main__":
    source_root, destination, *inputs = (Path(word).resolve() for word in sys.argv[1:])
    main(source_root, destination, inputs)
