"""The C tests of parsers and state machines. They are seeded, so a failure repeats."""

import pytest
from harness import BUILD, SOURCE


@pytest.mark.parametrize("name", sorted(path.stem for path in (SOURCE / "tests/unit").glob("*.c")))
def test_unit(space, name):
    assert "\nok 1 " in space.execute([BUILD / "tests" / f"unit-{name}", "--seed=R02S00000001000000020000000300000004"]).stdout
