"""Runs the commands that a page of the manual shows."""

import re

from harness import SOURCE

# `set -e` overlooks a failure on the left of `&&`, so the status is checked before every command.
STRICT = """set -o pipefail -o functrace
trap '[ $? = 0 ] || { echo "a command failed" >&2; exit 1; }' DEBUG
set -o verbose"""


def shown_commands(page):
    """Every line that begins with `$ `, without that."""
    return re.findall(r"^ *\$ (.+)$", (SOURCE / page).read_text(), re.MULTILINE)


def shown_output(page):
    """The words that the page shows below its commands, as what they print."""
    blocks = re.findall(r"^ *\$ .+\n((?: {4}(?! *\$ ).+\n)*)", (SOURCE / page).read_text(), re.MULTILINE)
    return "".join(blocks).split()


def follow(space, page, replacements=None, cwd=None, **options):
    """Types the commands into one shell, in the mount. Each must succeed, in a list or a pipeline
    too. `replacements` maps the page's own hosts and paths to the test's."""
    script = "\n".join(shown_commands(page))
    assert script, f"{page} shows no commands"
    for old, new in (replacements or {}).items():
        assert old in script, old
        script = script.replace(old, str(new))
    return space.sh(f"{STRICT}\n{script}\nexit", cwd=cwd or space.mnt, **options).stdout
