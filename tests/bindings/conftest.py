import importlib
import tarfile

import pytest

from tests.bindings import installed

installed.install()
# Here Graft loads before TensorFlow. The example of tf.distribute has them the other way round.
graft = importlib.import_module("graft")


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moved here")
    with tarfile.open(installed.ARCHIVE) as packed:
        packed.extractall(folder, filter="data")
    return next(folder.iterdir())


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
