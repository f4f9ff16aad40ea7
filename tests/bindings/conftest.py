import importlib

import pytest

from tests.bindings import installed

installed.install()
# Here Graft loads before TensorFlow. The example of tf.distribute has them the other way round.
graft = importlib.import_module("graft")


@pytest.fixture
def swap_rules(tmp_path):
    """A rule that changes values, so that it shows wherever it fires."""
    path = tmp_path / "swap.rules"
    path.write_text("rule SinToCos { Sin(x) => Cos(x) }\n")
    return path


@pytest.fixture
def plugin():
    yield graft.install_plugin
    graft.uninstall_plugin()
