"""The stock releases: which one is taken, and what each makes of Merlin's targets."""

from harness import OLD_RELEASE, RELEASE

LAYER = "models/example/layer.mlir"


def test_the_default_release_goes_first_and_an_old_one_serves_alone(space):
    for release in OLD_RELEASE, RELEASE:
        space.use_releases(release)
        assert f"/releases/{release}/" in space.run("compile", LAYER, "--target", "host", "--dry-run").stdout


def test_a_release_has_the_pinned_packages(space):
    assert space.python("import onnx, onnxruntime; print(onnx.__version__, onnxruntime.__version__)") == "1.24.0 1.32.0\n"
