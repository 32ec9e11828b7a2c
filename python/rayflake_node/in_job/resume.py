"""Going on with the runs of an earlier try. Ray resumes a run by its name, and a default name holds the time.

So each run with a default name is noted in the output folder, under the command line that started it. A later try's
first such run takes the name of the earlier first, and so on.
"""

import functools
import hashlib
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from rayflake_node.in_job import ON_NODES, RESUME_VARIABLE, is_rays_worker

_DEFAULT_NAME = re.compile(r"ray_train_run-\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")
NOTES = ".rayflake-runs"


def _notes_of(output: str, kind: str) -> tuple[Any, str]:
    import pyarrow.fs

    filesystem, path = pyarrow.fs.FileSystem.from_uri(output)
    words = [kind, Path(sys.argv[0]).name, *sys.argv[1:]]
    return filesystem, f"{path}/{NOTES}/{hashlib.sha256(ascii(words).encode()).hexdigest()[:16]}"


def _claim(name: str) -> bool:
    """A job's command may start several drivers, and no two may take the same run."""
    folder = Path(ON_NODES, ".resumed", os.environ[RESUME_VARIABLE])
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / name).touch(exist_ok=False)
        return True
    return False


def _earlier_name(output: str, kind: str) -> str | None:
    import pyarrow.fs

    if RESUME_VARIABLE not in os.environ:
        return None
    filesystem, notes = _notes_of(output, kind)
    found = filesystem.get_file_info(pyarrow.fs.FileSelector(notes, allow_not_found=True))
    names = (note.partition("-")[2] for note in sorted(each.base_name for each in found))
    return next(filter(_claim, names), None)


def _note(output: str, kind: str, name: str) -> None:
    filesystem, notes = _notes_of(output, kind)
    filesystem.create_dir(notes)
    filesystem.open_output_stream(f"{notes}/{time.time_ns()}-{name}").close()
    if RESUME_VARIABLE in os.environ:
        _claim(name)


def _can_resume(output: str, config: Any) -> bool:
    """Trials start in any order, so a Trainer inside one is resumed only by a name of its own."""
    is_in_output = config.storage_filesystem is None and f"{config.storage_path}/".startswith(f"{output}/")
    return is_in_output and not is_rays_worker()


def _say_resumed(name: str) -> None:
    print(f"rayflake: resuming the run {name}.", file=sys.stderr, flush=True)


def resume_trainers(module: ModuleType, output: str) -> None:
    fit, named = module.DataParallelTrainer.fit, set()

    @functools.wraps(fit)
    def fit_or_resume(trainer: Any, *arguments: Any, **options: Any) -> Any:
        config = trainer.run_config
        if _can_resume(output, config) and _DEFAULT_NAME.fullmatch(config.name) and config.name not in named:
            if earlier := _earlier_name(output, "train"):
                config.name = earlier
                vars(config).pop("storage_context", None)
                _say_resumed(earlier)
            else:
                _note(output, "train", config.name)
            named.add(config.name)
        return fit(trainer, *arguments, **options)

    module.DataParallelTrainer.fit = fit_or_resume


def resume_tuners(module: ModuleType, output: str) -> None:
    tuner_class, start = module.Tuner, module.Tuner.__init__

    @functools.wraps(start)
    def start_or_resume(tuner: Any, trainable: Any = None, **options: Any) -> None:
        # A Trainer of Train's first version brings a configuration of its own.
        config = options.get("run_config") or getattr(trainable, "run_config", None) or module.RunConfig()
        is_ours = trainable and _can_resume(output, config)
        name = is_ours and (config.name or _earlier_name(output, "tune"))
        if name and RESUME_VARIABLE in os.environ and tuner_class.can_restore(path := f"{config.storage_path}/{name}"):
            _say_resumed(name)
            restored = tuner_class.restore(path, trainable, resume_errored=True, param_space=options.get("param_space"))
            vars(tuner).update(vars(restored))
        else:
            start(tuner, trainable, **options)
            if is_ours and not config.name and (local := vars(tuner).get("_local_tuner")):
                _note(output, "tune", local.get_run_config().name)

    tuner_class.__init__ = start_or_resume
