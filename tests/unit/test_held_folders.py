import os
import stat

import pytest

from rayflake.image.held_folders import remove_unheld
from support.projects import write_files


def test_a_removal_that_is_cut_short_is_finished_by_the_next(tmp_path, monkeypatch):
    # A disk lists a folder in an order of its own.
    folders = [
        write_files(tmp_path / str(at), dict.fromkeys(["lock", *(f"{at}{n}" for n in range(9))], "")) for at in range(9)
    ]
    unlink = os.unlink
    for folder in folders:
        left = iter(range(8))

        def unlink_a_few(*arguments, left=left, **options):
            if next(left, None) is None:
                raise KeyboardInterrupt
            unlink(*arguments, **options)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "unlink", unlink_a_few)
            remove_unheld([folder])
    remove_unheld(folders)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_a_killed_step_left_read_only_is_removed(tmp_path, monkeypatch):
    def unlink_as_a_user(path, *, dir_fd=None):
        """Root may change any folder."""
        if not os.stat(os.path.dirname(path) or dir_fd).st_mode & stat.S_IWUSR:  # noqa: PTH116, PTH120
            raise PermissionError(path)
        unlink(path, dir_fd=dir_fd)

    folder, unlink = write_files(tmp_path / "held", {"lock": "", "root/go/pkg/mod/a.go": ""}), os.unlink
    (outside := tmp_path / "outside").mkdir(0o500)
    (folder / "root/link").symlink_to(outside)
    (folder / "root/go/pkg/mod").chmod(0o555)
    monkeypatch.setattr(os, "unlink", unlink_as_a_user)
    remove_unheld([folder])
    assert (folder.exists(), stat.S_IMODE(outside.stat().st_mode)) == (False, 0o500)
