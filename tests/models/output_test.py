"""Output appears whole or not at all, and never costs the user a file."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess

import pytest

from tests.binary import built, graft
from tests.models import files


def optimize_with(prepare, source, output):
    command = [built("graft"), "optimize", source, "-o", output]
    return subprocess.run(command, preexec_fn=prepare, capture_output=True, text=True)


def kill_after(size):
    def prepare():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return prepare


def fill_disk_after(size):
    def prepare():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return prepare


def obey_permissions():
    """Makes the child process do so even as root, by giving up CAP_DAC_OVERRIDE."""
    pr_capbset_drop, cap_dac_override = 24, 1
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0) != 0:
        raise PermissionError


@pytest.fixture(params=["file", "folder"])
def source(request, frozen, saved_model, tmp_path):
    if request.param == "file":
        return shutil.copy(frozen, tmp_path / "in")
    return shutil.copytree(saved_model, tmp_path / "in")


@pytest.fixture(params=["new", "earlier", "input"])
def output(request, source, tmp_path):
    if request.param == "earlier":
        graft("optimize", source, "-o", tmp_path / "out", "--passes=none")
    return source if request.param == "input" else tmp_path / "out"


# The first stops the copy of a folder's other files, and the second the graph itself.
@pytest.mark.parametrize("size", [10, 5000])
def test_full_disk(source, output, tmp_path, size):
    before = files.contents(tmp_path)
    result = optimize_with(fill_disk_after(size), source, output)
    assert result.returncode == 1 and result.stderr.startswith(f"error: {output}") and "File too large" in result.stderr
    assert files.contents(tmp_path) == before


@pytest.mark.parametrize("size", [10, 5000])
def test_kill(source, output, tmp_path, size):
    before = files.contents(tmp_path)
    assert optimize_with(kill_after(size), source, output).returncode == -signal.SIGXFSZ
    assert {name: data for name, data in files.contents(tmp_path).items() if ".graft-" not in name} == before
    graft("optimize", source, "-o", output)


def test_write_protection(source, output, tmp_path):
    before = files.contents(tmp_path)
    protected = output if output.exists() else tmp_path
    protected.chmod(0o555)
    result = optimize_with(obey_permissions, source, output)
    protected.chmod(0o755)
    assert result.returncode == 1 and "Permission denied" in result.stderr
    assert files.contents(tmp_path) == before


def test_output_is_the_same_wherever_it_goes(source, output, tmp_path):
    graft("optimize", source, "-o", tmp_path / "expected")
    graft("optimize", source, "-o", output)
    assert files.contents(output) == files.contents(tmp_path / "expected")
    assert {path.name for path in tmp_path.iterdir()} == {"in", "expected", output.name}


def test_link_and_permissions_are_kept(source, tmp_path):
    graft("optimize", source, "-o", tmp_path / "private", "--passes=none")
    (tmp_path / "private").chmod(0o700)
    (tmp_path / "link").symlink_to("private")
    graft("optimize", source, "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "private").stat().st_mode & 0o777 == 0o700
    assert files.contents(tmp_path / "private") != files.contents(source)


def test_link_to_an_output_that_is_not_there_yet(source, tmp_path):
    (tmp_path / "latest").symlink_to("next")
    (tmp_path / "next").symlink_to("version_2")
    graft("optimize", source, "-o", tmp_path / "latest", "--passes=none")
    assert (tmp_path / "latest").is_symlink()
    assert files.contents(tmp_path / "version_2") == files.contents(source)


def test_missing_parent(source, tmp_path):
    error = graft("optimize", source, "-o", tmp_path / "missing/out", status=1).stderr
    assert "missing/out: cannot write: No such file or directory" in error


def test_folder_that_is_not_a_model_is_never_replaced(source, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.txt").write_text("the only copy")
    before = files.contents(tmp_path)
    graft("optimize", source, "-o", tmp_path / "thesis", status=1)
    graft("optimize", source, "-o", tmp_path, status=1)
    assert files.contents(tmp_path) == before


def test_model_is_replaced_only_if_nothing_else_is_lost(saved_model, v1_models, tmp_path):
    output = shutil.copytree(saved_model, tmp_path / "out")
    assert "this folder holds 'NOTES'" in graft("optimize", v1_models / "saved", "-o", output, status=1).stderr
    assert files.contents(output) == files.contents(saved_model)

    (output / "NOTES").unlink()
    inner = shutil.copytree(v1_models / "saved", output / "assets/inner")
    assert "this folder holds the input" in graft("optimize", inner, "-o", output, status=1).stderr
    graft("optimize", v1_models / "saved", "-o", f"{output}/", "--passes=none")
    assert files.contents(output) == files.contents(v1_models / "saved")


def test_saved_model_does_not_replace_a_file(saved_model, tmp_path):
    (tmp_path / "file").write_text("mine")
    assert "a SavedModel is a folder" in graft("optimize", saved_model, "-o", tmp_path / "file", status=1).stderr
    assert (tmp_path / "file").read_text() == "mine"


def test_output_inside_the_input(saved_model, tmp_path):
    source = shutil.copytree(saved_model, tmp_path / "in")
    for _ in range(2):
        graft("optimize", ".", "-o", "optimized", "--passes=none", cwd=source)
        assert files.contents(source / "optimized") == files.contents(saved_model)
