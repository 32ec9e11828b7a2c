"""What every Python of an image changes in Ray: a job's output folder takes the results, and `breakpoint()` stops."""

# Each import costs every start of Python, so the others are made where they are needed.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

OUTPUT_VARIABLE, NAME_VARIABLE = "RAYFLAKE_OUTPUT", "RAYFLAKE_JOB"
# Set where the job is to go on with the runs that its output folder holds. No two jobs have the same value.
RESUME_VARIABLE = "RAYFLAKE_RESUME"
# With no storage, each node has the output folder on its own disk. KubeRay's pods can write here.
ON_NODES = "/tmp/ray/rayflake-output"

# Ray has no setting for any of this. Each of its modules, with the function of ours that changes it.
_CHANGES = {
    "ray.train.constants": ("results", "default_to_the_output"),
    "ray.tune.trainable.trainable": ("results", "keep_a_folder_for_logs"),
    "ray.train._internal.storage": ("results", "share_the_heads_folder"),
    "ray.train.v2._internal.execution.storage": ("results", "share_the_heads_folder"),
    "ray.train.v2.api.data_parallel_trainer": ("resume", "resume_trainers"),
    "ray.tune.tuner": ("resume", "resume_tuners"),
}
_DEBUGGER = "ray.util.rpdb"


def _stopping(rays_own: "Any") -> "Any":
    def set_trace(*arguments: "Any") -> None:
        # Whoever has chosen one of Ray's debuggers, or none, keeps that.
        if "RAY_DEBUG" in os.environ:
            rays_own(*arguments)
        else:
            from rayflake_node.in_job.debugger import debugger

            debugger().set_trace(sys._getframe(1))

    return set_trace


def _change(module: "ModuleType") -> None:
    from importlib import import_module

    if module.__name__ == _DEBUGGER:
        for name in ("set_trace", "_driver_set_trace"):
            vars(module)[name] = _stopping(vars(module).get(name))
    elif output := os.environ.get(OUTPUT_VARIABLE):
        ours, function = _CHANGES[module.__name__]
        try:
            getattr(import_module(f"{__name__}.{ours}"), function)(module, output)
        except AttributeError as error:
            print(f"rayflake: warning: this Ray may not use ${OUTPUT_VARIABLE}: {error}", file=sys.stderr)


class _AfterImport:
    """Has Python's own finder load those modules, and changes each before anything is imported from it."""

    def find_spec(self, name: str, path: "Sequence[str] | None", target: "Any" = None) -> "ModuleSpec | None":
        if name not in _CHANGES and name != _DEBUGGER:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_change(module: "ModuleType") -> None:
                load(module)
                _change(module)

            vars(spec.loader)["exec_module"] = load_and_change
        return spec


def is_rays_worker() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE)


def _refuse_folders_named_like(bucket: str) -> None:
    """Python would make a folder `s3:` on the node's disk, and what is written there would be lost with no word."""
    names = bucket, bucket.replace("://", ":/")

    def check(event: str, arguments: "tuple[Any, ...]") -> None:
        if event == "os.mkdir" and any(name in str(arguments[0]) for name in names):
            raise NotADirectoryError(
                f"${OUTPUT_VARIABLE} is {bucket}, which is no folder. Write there with pyarrow.fs, fsspec or boto3, "
                "or report a checkpoint to Ray Train."
            )

    sys.addaudithook(check)


def install() -> None:
    if any(isinstance(finder, _AfterImport) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _AfterImport())
    if (output := os.environ.get(OUTPUT_VARIABLE, "")).startswith("/"):
        try:  # noqa: SIM105
            os.makedirs(output, exist_ok=True)  # noqa: PTH103
        except OSError:
            # Whoever writes there gets the error.
            pass
    elif "://" in output:
        _refuse_folders_named_like(output)
