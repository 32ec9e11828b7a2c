"""The way into a cluster of which only the dashboard can be reached: each command is a job of Ray's."""

import io
import secrets
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import urllib3

from rayflake.jobs.console import Log
from rayflake.jobs.inside.workers import worker_meant
from rayflake.jobs.job import Unreachable
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.job import ApiJob
from rayflake_core.errors import UserError

# Ray keeps the log of a job that it has forgotten.
_LARGEST_LOG_LEFT = 2**20


class ThroughJobs:
    def __init__(self, api: RayApi, job: str) -> None:
        self.api, self.job = api, job

    @contextmanager
    def _errand(self, entrypoint: str, **more: Any) -> Iterator[str]:
        name = f"rayflake-errand-{secrets.token_hex(4)}"
        self.api.submit({"submission_id": name, "entrypoint": entrypoint, **more})
        try:
            yield name
        finally:
            with suppress(UserError):
                if self.api.job(name).status in ("PENDING", "RUNNING"):
                    self.api.stop(name)
                else:
                    self.api.forget(name)

    def _node_that_ran(self, errand: str) -> str:
        while (info := self.api.job(errand)).status in ("PENDING", "RUNNING"):
            time.sleep(0.1)
        if not info.driver_node_id:
            raise UserError(f"{self.api.name} did not run a short job: {info.message}")
        return info.driver_node_id

    @contextmanager
    def output_of(self, command: list[str]) -> Iterator[IO[bytes]]:
        with self._errand(shlex.join(command)) as name:
            reply = self.api.open_log(name, self._node_that_ran(name), follows=False)
            # Or else `io` takes its end for an error.
            vars(reply)["auto_close"] = False
            try:
                yield io.BufferedReader(reply)
            except urllib3.exceptions.HTTPError as error:
                raise Unreachable(f"the connection to {self.api.name} was lost: {error}") from None
            finally:
                if reply.tell() > _LARGEST_LOG_LEFT:
                    removal = f'rm -f "$(dirname "$(readlink /proc/$$/fd/1)")/job-driver-{name}.log"'
                    with suppress(UserError), self._errand(removal) as remover:
                        self._node_that_ran(remover)
                reply.close()

    def _resources_for(self, worker: str) -> dict[str, float]:
        addresses = sorted(node.node_ip for node in self.api.nodes() if not node.is_head_node)
        return {f"node:{addresses[worker_meant(worker, addresses)]}": 0.001}

    def enter(self, command: Sequence[str], worker: str | None) -> int:
        if not command or list(command[:2]) == ["rayflake", "debug"]:
            raise UserError(
                "Ray's dashboard passes on no keys, so only a command that reads none runs at an address, as in "
                f"`rayflake shell {self.job} -- ls`. For a shell or for `rayflake debug`, log in to the node."
            )
        place = {"entrypoint_resources": self._resources_for(worker)} if worker else {}
        with self._errand(shlex.join(command), runtime_env=self.api.job(self.job).runtime_env or {}, **place) as name:
            report = ApiJob(self.api, name).follow(Log(sys.stdout.buffer), may_end_it=False)
        if report.state == "failed" and report.exit_code is None:
            raise UserError(" ".join(map(str, report.reasons)))
        return report.exit_status

    @contextmanager
    def held(self) -> Iterator[Callable[[int], bool]]:
        yield lambda _: False
