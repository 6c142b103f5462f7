"""A folder gives only the files that git would add, and those that no commit holds are named."""

import subprocess
import zipfile

import pytest

from dataset_builder.sources import pin
from dataset_builder.sources.specs import Spec
from lm_eval_longcode.errors import LongcodeError
from tests.support import STORED
from tests.support.projects import python_files, write

CODE = "def run():\n    return 1\n"
SECRET = "def password():\n    return 'hunter2'\n"
FILES = {".gitignore": "local_*.py\n", "shop/__init__.py": "", "shop/till.py": CODE, "shop/local_settings.py": SECRET}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def repository(folder, files):
    write(folder, files)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return folder


def pinned(folder):
    project = pin(Spec("folder", str(folder)))
    return sorted(project.files()), project.uncommitted


def test_ignored_files_stay_out_and_new_or_changed_ones_are_named(tmp_path):
    root = repository(tmp_path, FILES | {"shop/tax.py": CODE, "shop/gone.py": CODE})
    write(root, {"shop/new.py": CODE, "shop/tax.py": CODE + "RATE = 2\n", "shop/mine.py": SECRET})
    write(root, {".git/info/exclude": "mine.py\n"})
    (root / "shop/till.py").write_bytes(CODE.replace("\n", "\r\n").encode())  # as git checks it out on Windows
    (root / "shop/gone.py").unlink()
    wanted = ["shop/__init__.py", "shop/new.py", "shop/tax.py", "shop/till.py"]
    assert pinned(root) == (wanted, ["shop/new.py", "shop/tax.py"])
    assert pinned(root / "shop") == ([path.removeprefix("shop/") for path in wanted], ["new.py", "tax.py"])
    assert pin(Spec("folder", str(root))).skipped["ignored by git"] == 2


def test_a_committed_file_stays_whatever_ignores_it(tmp_path):
    git(repository(tmp_path, FILES), "add", "--force", "shop/local_settings.py")
    assert "shop/local_settings.py" in pinned(tmp_path)[0]


@pytest.mark.parametrize("place", ["no repository", "no commit", "a repository that ignores it"])
def test_a_folder_that_no_commit_holds_follows_its_own_gitignore(tmp_path, place):
    if place == "a repository that ignores it":
        repository(tmp_path, {".gitignore": "copy/\n"})
    root = write(tmp_path / "copy", FILES)
    if place == "no commit":
        git(root, "init")
    assert pinned(root) == (["shop/__init__.py", "shop/till.py"],) * 2


def test_a_submodule_and_a_clone_inside_follow_their_own_rules(tmp_path):
    repository(tmp_path / "first", FILES)
    repository(tmp_path, {"main.py": CODE})  # It commits `first` as a link to a commit, as a submodule is.
    repository(tmp_path / "second", FILES)
    inner = [f"{name}/shop/{file}" for name in ("first", "second") for file in ("__init__.py", "till.py")]
    assert pinned(tmp_path) == (sorted(["main.py", *inner]), [])


def test_listing_runs_no_program_of_the_repositorys(tmp_path):
    git(repository(tmp_path, FILES), "config", "core.fsmonitor", "touch ran;")
    assert pinned(tmp_path)[0] and not (tmp_path / "ran").exists()


def test_git_is_needed_only_where_it_has_a_say(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert pinned(write(tmp_path / "plain", {"till.py": CODE})) == (["till.py"], ["till.py"])
    with pytest.raises(LongcodeError, match="git is needed"):
        pinned(write(tmp_path / "copy", FILES))


@pytest.mark.slow
def test_no_ignored_file_reaches_the_snapshot_and_an_upload_names_the_uncommitted(tmp_path, command):
    root = repository(tmp_path / "orchard", python_files("shop", seed=1) | FILES)
    write(root, {"shop/draft.py": CODE})
    code, printed = command("longcode-builder", "build", root, "--tasks", "graphcode", "--out", tmp_path / "out")
    assert code == 0 and "1  ignored by git" in printed and "shop/draft.py" in printed, printed
    (snapshot,) = (tmp_path / "out/snapshots").iterdir()
    with zipfile.ZipFile(snapshot) as archive:
        assert "shop/draft.py" in archive.namelist() and "shop/local_settings.py" not in archive.namelist()
    code, printed = command("longcode-builder", "push", tmp_path / "out", "lab/shop", "--dry-run")
    assert code == 0 and "Check that you may share them:\n  shop/draft.py\n" in printed


def test_an_upload_warns_of_a_folder_that_was_packed_without_asking_git(command):
    code, printed = command("longcode-builder", "push", STORED / "format_1/recipe", "lab/shop", "--dry-run")
    assert code == 0 and "orchard took git-ignored files too" in printed
