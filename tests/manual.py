"""Runs the commands that a page of the manual shows."""

import re

from harness import SOURCE


def shown_commands(page):
    """Every line that begins with `$ `, without that."""
    return re.findall(r"^ *\$ (.+)$", (SOURCE / page).read_text(), re.MULTILINE)


def follow(space, page, replacements=None, cwd=None, **options):
    """Types them into one shell, in the mount; each must succeed. `replacements` maps the page's
    own hosts and paths to the test's."""
    script = "\n".join(shown_commands(page))
    assert script, f"{page} shows no commands"
    for old, new in (replacements or {}).items():
        assert old in script, old
        script = script.replace(old, str(new))
    return space.sh(f"set -ex\n{script}", cwd=cwd or space.mnt, **options).stdout
