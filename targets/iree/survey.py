"""Usage: python -c THIS DIRECTORY MODULE
Imports MODULE as a script in DIRECTORY would, and prints what that took, as python.h describes."""

import sys

if sys.path[0] == "":
    sys.path[0] = sys.argv[1]
__import__(sys.argv[2])

program, searched = None, list(sys.path)
if sys.argv[2].startswith("iree.compiler.tools.scripts."):
    binaries = sys.modules["iree.compiler.tools.binaries"]
    program = binaries.find_tool("iree-compile")
    searched += binaries.get_tool_path()
modules = dict(sys.modules)

# Only now, so that they are not taken for the module's own.
import json  # noqa: E402
import site  # noqa: E402
from pathlib import Path  # noqa: E402


def is_standard(path: Path) -> bool:
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return Path(site.__file__).parent in path.parents and not is_installed


def file_of(module: object) -> "Path | None":
    archive = getattr(vars(module).get("__loader__"), "archive", None)
    name = archive or vars(module).get("__file__")
    return Path(name).absolute() if isinstance(name, str) else None


def records_of(package: str) -> "list[Path]":
    """The installer's account of a package, which also covers the files that it loads later."""
    return [
        path
        for directory in sys.path
        for name in ("METADATA", "RECORD")
        for path in sorted(Path(directory).glob(f"{package}[-_]*.dist-info/{name}"))
    ]


def version_of(package: str) -> "str | None":
    module = modules.get(package) or modules.get(f"google.{package}")
    version = getattr(module, "__version__", None)
    if isinstance(version, str):
        return version
    names = [path.parent.stem for path in records_of(package)]
    return names[0].partition("-")[2] if names else None


sources: "dict[str, dict[str, str]]" = {}
others = {Path(sys.executable).resolve()}
for name, module in sorted(modules.items()):
    path = file_of(module) if hasattr(module, "__dict__") else None
    if not path or is_standard(path):
        continue
    package = name.removeprefix("google.").partition(".")[0]
    if path.suffix == ".py":
        sources.setdefault(package, {})[name] = str(path)
    else:
        others.add(path)
for package in sources:
    others.update(records_of(package))
for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
    path = Path(line.split(maxsplit=5)[-1])
    if ".so" in path.suffixes and not is_standard(path):
        others.add(path)

files = others | {Path(path) for paths in sources.values() for path in paths.values()}
directories = {Path(directory).absolute() for directory in (*searched, site.getusersitepackages())}
settings = {path for directory in directories for path in directory.glob("*.pth")}
settings |= {Path(sys.executable), Path(sys.prefix, "pyvenv.cfg")}
# A directory that is missing today may be searched tomorrow.
directories |= {Path(directory) for directory in site.getsitepackages()}
survey = {
    "sources": sources,
    "versions": {package: version for package in sources if (version := version_of(package))},
    "others": sorted(map(str, others)),
    "program": program,
    "watched": sorted(map(str, files | {path.parent for path in files} | directories | settings)),
}
print("\n" + json.dumps(survey))
