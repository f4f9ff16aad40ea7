import pytest

from tests.editor.neovim import Neovim


@pytest.fixture(scope="session")
def running_editor(tmp_path_factory):
    editor = Neovim(tmp_path_factory.mktemp("home"))
    yield editor
    with pytest.raises(EOFError):
        editor.nvim.command("qall!")
    editor.nvim.close()


@pytest.fixture
def editor(running_editor):
    yield running_editor
    running_editor.nvim.command("%bwipeout!")
