"""The way onto a job's nodes: a further step, in a container with the job's own folders."""

import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from rayflake.jobs.inside.workers import worker_meant
from rayflake.jobs.slurm.commands import environment
from rayflake.jobs.slurm.job import SlurmJob


class OnNodes:
    def __init__(self, job: SlurmJob) -> None:
        self._id, self._notes = job.running().id, job.folder.notes()
        self.job, self.api = job.name, job.api()

    def _step(self, command: Sequence[str], worker: str | None, *options: str) -> list[str]:
        count = sum(name.startswith("node.") for name in self._notes)
        names = [self._notes[f"node.{number}"].read_text().partition("\n")[0] for number in range(count)]
        number = 0 if worker in (None, names[0]) else 1 + worker_meant(str(worker), names[1:])
        where = f"--jobid={self._id}", f"--nodelist={names[number]}", "--nodes=1", "--ntasks=1", "--chdir=/"
        how = "--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--quiet", *options
        script = self._notes["script"]
        return ["srun", *where, *how, "bash", str(script), "enter", str(script.parent), str(number), *command]

    @contextmanager
    def output_of(self, command: list[str]) -> Iterator[IO[bytes]]:
        step = self._step(command, None)
        with subprocess.Popen(step, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=environment()) as process:
            assert process.stdout
            try:
                yield process.stdout
            finally:
                process.terminate()

    def enter(self, command: Sequence[str], worker: str | None) -> int:
        # A terminal joins the two outputs and changes line ends, so a pipe or a file must not get one.
        terminal = ["--pty"] * all(map(os.isatty, (0, 1, 2)))
        with subprocess.Popen(self._step(command or ["bash"], worker, *terminal), env=environment()) as process:
            status = process.wait()
        return 128 - status if status < 0 else status

    @contextmanager
    def held(self) -> Iterator[Callable[[int], bool]]:
        yield lambda _: False
