import shutil

import pytest

from board.rig import Board, Link, script


@pytest.fixture
def board(space):
    """spacemit_x60 is this machine, behind OpenSSH."""
    return Board(space.use_iree()).configure()


@pytest.fixture(params=["sshd", "dropbear"])
def any_board(space, request):
    return Board(space.use_iree(), request.param).configure()


@pytest.fixture(params=["new", "kept"])
def link(any_board, request):
    """The test's first job logs in, or finds the connection of an earlier one."""
    made = Link(any_board)
    any_board.configure(port=made.port, timeout="4s")
    if request.param == "kept":
        any_board.run(script(any_board.space, "true"))
        shutil.rmtree(any_board.space.state / "results")
    yield made
    made.close()


@pytest.fixture(params=["host", "sshd", "dropbear"])
def backend(space, request):
    """The name of a backend, of each kind that measures."""
    space.use_iree()
    if request.param == "host":
        return "host"
    Board(space, request.param).configure()
    return "spacemit_x60"
