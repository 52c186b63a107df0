"""CI's own checks can fail. Each test gives one of them a small project with a fault."""

import shutil

import pytest
from harness import SOURCE

needs_clang_query = pytest.mark.skipif(not shutil.which("clang-query"), reason="needs clang-query")
pytestmark = pytest.mark.slow  # none of this runs merlinfs

SOUND = {
    "core/base/text.h": "/* Merlin's rule for a model. */\nint text_width(void);\n",
    "core/base/text.c": 'const char *name = "merlinfs";\nint text_width(void) { return 80; }\n',
    "core/git/git.h": '#include "core/base/text.h"\n',
    "core/http/http.h": '#include "core/git/git.h"\n',
    "fs/fuse/node.h": "#include <fuse_lowlevel.h>\n",
    "fs/main.c": '#include "core/http/http.h"\nint mount_width(void) { return text_width(); }\n',
}


def lint(space, check, files, status):
    """Runs a check of .ci/lint on the sound project, with these files added."""
    files = {**SOUND, **files}
    shutil.copytree(SOURCE / ".ci", space.root / ".ci")
    for path, text in files.items():
        space.put(path, text)
    sources = [path for path in files if path.endswith(".c")]
    space.put("meson.build", f"project('small', 'c')\nstatic_library('small', {sources})\n")
    space.put(".gitignore", "build-lint\n")
    space.execute(["git", "init"])
    done = space.execute([".ci/lint", check], status=status)
    return done.stdout + done.stderr


def test_folders_in_order_pass(space):
    lint(space, "includes", {}, status=0)


def test_each_fault_of_the_folders_is_named(space):
    faults = {
        "core/base/up.h": '#include "core/git/git.h"\n',
        "core/base/relative.h": '#include "../git/git.h"\n',
        "core/base/hook.c": "int mount_width(void);\nint hook(void) { return mount_width(); }\n",
        "core/git/history/log.h": '#include "core/ssh/ssh.h"\n',
        "core/ssh/ssh.h": '#include "core/http/http.h"\n',
        "fs/fuse/loop.h": '#include "fs/subjects.h"\n',
        "fs/subjects.h": '#include "fs/fuse/loop.h"\n',
        "recipes/mount.h": "#include <fuse.h>\n",
        "recipes/new/new.h": "",
        "core/op/words.h": '/* Two\n * lines. */\n#define ROOT "/*\\nMERLIN_ROOT */"\nint IreeTool, count_models;\n',
    }
    said = lint(space, "includes", faults, status=1)
    circles = [set(line.split()[4::2]) for line in said.splitlines() if line.startswith("a circle of folders:")]
    assert sorted(circles, key=len) == [{"fs", "fs/fuse"}, {"core/git", "core/ssh", "core/http"}]
    assert [line for line in said.splitlines() if not line.startswith(("a circle", " ", "ninja"))] == [
        "recipes/new/ is not in the order of folders; add it to .ci/includes.py",
        "core/base/relative.h:1 includes ../git/git.h, but core/git/ is not below core/base/",
        "core/base/up.h:1 includes core/git/git.h, but core/git/ is not below core/base/",
        "core/base/hook.c needs mount_width of fs/main.c, but fs/ is not below core/base/",
        "recipes/mount.h:1 includes fuse.h, but only fs/ may see libfuse",
        "core/op/words.h:3 says `merlin`, which core/ must not know",
        "core/op/words.h:4 says `iree`, which core/ must not know",
        "core/op/words.h:4 says `models`, which core/ must not know",
    ]


@needs_clang_query
def test_plain_code_passes(space):
    lint(space, "dense", {"fs/plain.h": "static inline int sign(int x) { return x < 0 ? -1 : 1; }\n"}, status=0)


@needs_clang_query
def test_each_dense_form_is_named(space):
    faults = {
        "fs/nested.h": "static inline int sign(int x) { return x < 0 ? -1 : x > 0 ? 1 : 0; }\n",
        "fs/chain.c": "int chain(int x) { return x && (x = x - 1); }\n",
        "fs/pack.c": 'int json_pack(const char *, ...);\nint pack(void) { return json_pack("", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10); }\n',
        "fs/fields.c": "struct { int x, y; } point = {1, 2};\n",
    }
    said = lint(space, "dense", faults, status=1)
    assert [path for path in faults if f"{path}:" not in said] == []


@needs_clang_query
@pytest.mark.parametrize(
    "files, reason",
    [({".ci/dense.query": "match noSuchMatcher()\n"}, "Matcher not found"), ({"fs/broken.c": '#include "gone.h"\n'}, "'gone.h' file not found")],
    ids=["query", "source"],
)
def test_code_that_was_not_searched_does_not_pass(space, files, reason):
    assert reason in lint(space, "dense", files, status=1)


SAMPLE_TESTS = """
import pytest
from harness import needs_shared, recorded_cases

def test_plain(): pass

@pytest.mark.skip(reason="needs a board")
def test_board(): pass

@needs_shared
@pytest.mark.parametrize("case", recorded_cases("sample"))
def test_recorded(case): pass
"""


def count_skips(space, tests, status, data_for_tests="data", data_for_ci="data"):
    """Runs these tests with our conftest.py, and gives what .ci/skips.py says of that."""
    space.put("data/golden/sample.jsonl", "{}\n{}\n")
    space.put("data/golden/empty.jsonl", "")
    space.put("tests/test_sample.py", tests)
    for name in "pytest.ini", "tests/conftest.py", "tests/harness.py":
        shutil.copy(SOURCE / name, space.root / name)
    space.execute(["python3", "-m", "pytest", "--junitxml=plain.xml"], env={"MERLINFS_TEST_SHARED": data_for_tests}, status=None)
    return space.execute([SOURCE / ".ci/skips.py", data_for_ci, "plain.xml"], status=status).stdout


def test_skips_are_counted_by_reason(space):
    assert count_skips(space, SAMPLE_TESTS, status=0) == "plain: 1 of 4 tests skipped\n     1  needs a board\n"


def test_without_the_data_its_tests_are_skipped_visibly(space):
    said = count_skips(space, SAMPLE_TESTS, status=0, data_for_tests="none", data_for_ci="none")
    assert "2 of 3 tests skipped" in said
    assert "1  Merlin's reference data is not in MERLINFS_TEST_SHARED" in said


def test_data_that_the_tests_did_not_find_is_a_failure(space):
    assert "test_recorded[case0] was skipped: Merlin's reference data" in count_skips(space, SAMPLE_TESTS, status=1, data_for_tests="none")


@pytest.mark.parametrize(
    "cases, complaint",
    [
        ("[]", "test_more[case0] was skipped: got empty parameter set"),
        ("['none']", "test_more has a list of only one case"),
        ("recorded_cases('empty')", "none of its tests ran"),
        ("recorded_cases('missing')", "none of its tests ran"),
    ],
)
def test_a_list_of_cases_that_collapses_is_a_failure(space, cases, complaint):
    more = f"@needs_shared\n@pytest.mark.parametrize('case', {cases})\ndef test_more(case): pass\n"
    assert complaint in count_skips(space, SAMPLE_TESTS + more, status=1)
