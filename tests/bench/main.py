"""Runs the areas named, or all, and prints a Markdown table of every goal."""

import importlib
import sys
import traceback
from pathlib import Path

import measure

known = sorted(path.stem for path in (Path(__file__).parent / "areas").glob("*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"unknown area {unknown.pop()}; choose from: {', '.join(known)}")

broken = []
print("| Work | merlinfs | Beside | Its figure | Result | Goal | Met |\n|---|---|---|---|---|---|---|")
for area in sys.argv[1:] or known:
    try:
        importlib.import_module(f"areas.{area}").run()
    except measure.Unavailable as reason:
        print(f"| {area}: skipped, since {reason} | | | | | | |")
    except Exception:
        traceback.print_exc()
        broken.append(area)
sys.exit(f"these areas did not finish: {', '.join(broken)}" if broken else 0)
