"""A backend's settings, through the tree and the command line."""

from harness import pairs

CONFIG = "backends/spacemit_x60/config"


def settings(space):
    return {key: value for key, value in pairs(space.read(CONFIG)).items() if key != "#"}


def test_comments_and_quotes(tree):
    text = """Host: k1  # the lab's\r\ndir '/a #1' # no. 1\nwrapper "my tool" -c 'x # y'\nkeep No\nport # none\n"""
    expected = {"host": "k1", "dir": "'/a #1'", "wrapper": "\"my tool\" -c 'x # y'", "keep": "No"}
    for _ in range(2):
        (tree.mnt / CONFIG).write_text(text)
        assert settings(tree) == expected
        text = tree.read(CONFIG)


def test_a_key_file_that_has_gone_blocks_no_change(tree):
    tree.run("backend", "config", "spacemit_x60", "identity", tree.put("key", ""))
    (tree.root / "key").unlink()
    tree.run("backend", "config", "spacemit_x60", "host=k1")
    tree.sh(f"echo identity >>$M/{CONFIG}")
    assert settings(tree) == {"host": "k1"}


def test_naming_a_key_does_not_unset_it(tree):
    tree.run("backend", "config", "spacemit_x60", "port=2222")
    assert "port= to unset" in tree.run("backend", "config", "spacemit_x60", "port", status=2).stderr
    assert settings(tree) == {"port": "2222"}
