"""Searches on a board, behind a real SSH server."""

from harness import OLD_RELEASE, OLD_STOCK, eventually
from tune.rig import BRIEF, LAYER, TILED, choices, last_search, save_winner, tune

from board.rig import said
from board.test_runtimes import put_on_path


def test_only_compilers_that_the_board_can_run_are_searched(board):
    put_on_path(board.configure(runtime="PATH"), OLD_STOCK)
    log = tune(board.space, *choices(board.space, tiled=TILED), *BRIEF, "--device", "local-sync", backend="spacemit_x60")
    result, fates = last_search(board.space)
    assert f"with iree-{OLD_RELEASE}\n" in log and set(fates.values()) == {"passed"}
    assert (result["backend"], result["compiler"]) == ("spacemit_x60", OLD_RELEASE)
    eventually(board.is_tidy)  # a run that has passed does not wait for that

    (board.space.root / "tuned/layer_spacemit_x60_1.yaml").unlink()
    save_winner(board.space)
    assert "the winner does not suit this backend" in said(board.space.run("run", "spacemit_x60", LAYER, "--tuned", status=1))


def test_a_board_that_is_down_is_no_verdict_on_a_candidate(board):
    space = board.space
    options = [*choices(space, tiled=TILED), *BRIEF, "--runtime", "player"]
    key = board.space.base / "away"
    board.key.rename(key)
    assert "the search cannot go on: " in tune(space, *options, backend="spacemit_x60", status=1)
    key.rename(board.key)
    tune(space, *options, backend="spacemit_x60")
    assert set(last_search(space)[1].values()) == {"passed"}
