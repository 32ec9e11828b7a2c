"""Leading the results of Ray Train and Tune to the job's output folder."""

import functools
from pathlib import Path
from types import ModuleType
from typing import Any

from rayflake_node.in_job import ON_NODES


def default_to_the_output(constants: ModuleType, output: str) -> None:
    if constants.DEFAULT_STORAGE_PATH:
        vars(constants)["DEFAULT_STORAGE_PATH"] = output


def keep_a_folder_for_logs(trainable: ModuleType, output: str) -> None:
    """A Trainable that runs without Tune, as RLlib's may, takes the default for a folder of this machine."""
    if "://" in output:
        vars(trainable)["DEFAULT_STORAGE_PATH"] = str(Path("~/ray_results").expanduser())


def share_the_heads_folder(storage: ModuleType, output: str) -> None:
    """Ray refuses a worker's checkpoint unless all nodes have the same folder."""
    if not Path(output).is_relative_to(ON_NODES):
        return
    original = storage.get_fs_and_path

    @functools.wraps(original)
    def get_fs_and_path(storage_path: Any, storage_filesystem: Any = None) -> tuple[Any, str]:
        filesystem, path = original(storage_path, storage_filesystem)
        if storage_filesystem is None and Path(path).is_relative_to(output):
            from rayflake_node.in_job.head_files import heads_filesystem

            return heads_filesystem(output), path
        return filesystem, path

    vars(storage)["get_fs_and_path"] = get_fs_and_path
