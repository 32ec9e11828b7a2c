"""Runs in the image on each node: `node.py TRY prepare`, `node.py TRY run COMMAND` or `node.py TRY enter TERM WORD...`.

The nodes tell each other how far they are by files in the try's folder, which is on the shared disk.
"""

import ctypes
import json
import math
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

JOB, NODE, CODE = Path("/.rayflake/job"), Path("/.rayflake/node"), Path("/.rayflake/code")
RAYS_FOLDER = Path("/tmp/ray")
_PR_SET_CHILD_SUBREAPER = 36
# Above Ray's usual ports, and below those that the kernel hands out.
_PORTS = range(20000, 32768)
# Slurm kills what is left after 30 s, and the node's folder must be gone by then.
_SECONDS_TO_END = 20
_LONGEST_SILENCE_S = 300
_TOKEN_FROM = (2, 52)


class Fault(Exception):
    """Its kind and its text."""


class Cancelled(BaseException):
    """The seconds that the other processes have to end by themselves."""


def say(text: str) -> None:
    print(f"rayflake: {text}", flush=True)


def prepare(spec: dict[str, Any]) -> None:
    """This container still shows what the base has in the folders that the node's own will cover."""
    own = {"/workspace": "workspace", spec["home"]: "home", "/tmp": "tmp", "/var/tmp": "var-tmp"}
    for path, name in own.items():
        if name in ("workspace", "home") and Path(path).is_dir():
            shutil.copytree(path, NODE / name, symlinks=True)
        (NODE / name).mkdir(exist_ok=True)
    for piece in spec["code"]:
        with tarfile.open(CODE / piece) as tar:
            for member in tar:
                target = NODE / member.name
                if target.is_symlink() or target.is_file():
                    target.unlink()
                tar.extract(member, NODE, filter="fully_trusted")
    # A runtime makes no mount point inside another mount.
    for path, is_folder in spec["mount_points"].items():
        for above in (each for each in own if Path(path).is_relative_to(each)):
            point = NODE / own[above] / Path(path).relative_to(above)
            (point if is_folder else point.parent).mkdir(parents=True, exist_ok=True)
            point.touch()


def host_variables() -> dict[str, str]:
    pairs = (os.fsdecode(each).partition("=") for each in (NODE / "variables").read_bytes().split(b"\0") if each)
    return {name: value for name, _, value in pairs}


def become_the_job(spec: dict[str, Any], host: dict[str, str]) -> None:
    """Slurm's variables of a task are left out: Lightning and others would take the rank from them."""
    passed = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "CUDA_VISIBLE_DEVICES", *spec["passed"])
    variables = {"CUDA_VISIBLE_DEVICES": "", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(JOB / "token")}
    variables |= spec["variables"] | {name: host[name] for name in passed if name in host}
    # Where Apptainer puts the GPU's driver.
    if any((driver := Path("/.singularity.d/libs")).glob("*")):
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [variables.get("LD_LIBRARY_PATH"), str(driver)]))
    os.environ.clear()
    os.environ.update(variables)
    os.chdir("/workspace")
    # Slurm hands on the login node's soft limits.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most := resource.getrlimit(resource.RLIMIT_MEMLOCK)[1], most))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))


def resource_flags(host: dict[str, str]) -> list[str]:
    """By itself, Ray would take the whole node."""
    cpus = int(host["SLURM_CPUS_ON_NODE"])
    flags = [f"--num-cpus={cpus}", f"--num-gpus={host.get('SLURM_GPUS_ON_NODE', 0)}"]
    mebibytes = int(host.get("SLURM_MEM_PER_NODE", 0)) or int(host.get("SLURM_MEM_PER_CPU", 0)) * cpus
    if size := mebibytes << 20:
        # Ray's own share, and its own bounds.
        store = max(min(size * 3 // 10, shutil.disk_usage("/dev/shm").free * 95 // 100, 200 * 10**9), 80 << 20)
        flags += [f"--object-store-memory={store}", f"--memory={max(size - store, 0)}"]
    return flags


def free_ports(count: int) -> list[int]:
    ports: list[int] = []
    for port in random.sample(_PORTS, len(_PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("", port))
            ports.append(port)
        if len(ports) == count:
            break
    return ports


def _address_flags() -> list[str]:
    """The other nodes reach this one by its name. Ray would choose the way to the internet."""
    with suppress(OSError):
        if not (address := socket.gethostbyname(socket.gethostname())).startswith("127."):
            return [f"--node-ip-address={address}"]
    return []


def children() -> list[int]:
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(file.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(file.parent.name))
    return found


def end_all_processes(patience: float) -> None:
    """Each orphan becomes a child of this process, so none escapes, however it was started."""
    deadline = time.monotonic() + patience
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for child in children() if time.monotonic() >= deadline else ():
                os.kill(child, signal.SIGKILL)
            time.sleep(0.05)


class Node:
    def __init__(self, folder: Path, spec: dict[str, Any], host: dict[str, str]) -> None:
        self.folder, self.spec, self.host = folder, spec, host
        self.number, self.count = int(host["SLURM_NODEID"]), int(host["SLURM_JOB_NUM_NODES"])
        self.name = host["SLURMD_NODENAME"]
        self.ray: subprocess.Popen[bytes] | None = None
        self.copied = 0

    def note(self, name: str, text: object = "") -> None:
        (draft := self.folder / f".{name}").write_text(str(text))
        draft.replace(self.folder / name)

    def notes(self) -> set[str]:
        """NFS remembers that a file was missing, until its folder is listed."""
        return {path.name for path in self.folder.iterdir()}

    def _reap_orphans(self) -> None:
        """Ray would take one that has ended for one that still runs."""
        ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while self.ray and (child := os.waitid(os.P_ALL, 0, ended)) and child.si_pid != self.ray.pid:
            os.waitpid(child.si_pid, 0)

    def wait(self, is_done: Callable[[set[str]], object]) -> None:
        while not is_done(notes := self.notes()):
            if self.number and notes & {"status", "left.0"}:
                sys.exit()
            if not self.number and "signalled" in notes and "running" not in notes:
                raise Cancelled(0)
            if not self.number and (gone := [name for name in notes if name.startswith("left.")]):
                name = (self.folder / gone[0].replace("left", "node")).read_text().partition("\n")[0]
                raise Fault("node-left", f"The node {name} has left the job")
            if self.ray and self.ray.poll() is not None:
                sys.stdout.write((NODE / "ray-start.log").read_text(errors="replace")[-4000:])
                raise Fault("ray", f"Ray has ended on {self.name}")
            self._reap_orphans()
            time.sleep(0.25)

    def examine(self) -> None:
        required = ["--require=gpu"] * bool(int(self.host.get("SLURM_GPUS_ON_NODE", 0)))
        required += ["--require=efa"] * (self.spec["has_efa"] and self.count > 1)
        found = subprocess.run(["rayflake", "doctor", *required], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.note(f"doctor.{self.number}", report := found.stdout.decode(errors="replace"))
        if found.returncode:
            say(f"The doctor on {self.name}:\n{report}")
            raise Fault("doctor", f"The doctor found a fault on {self.name}")

    def start_ray(self, *flags: str, **variables: str) -> str:
        """Returns the head's address. With 0, the kernel chooses a port."""
        ports = "--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"
        with (NODE / "ray-start.log").open("wb") as log:
            command = ["ray", "start", "--block", *flags, *ports, *resource_flags(self.host)]
            self.ray = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | variables)
        address = RAYS_FOLDER / "ray_current_cluster"
        self.wait(lambda _: address.exists() and address.read_text())
        return address.read_text().strip()

    def work(self) -> None:
        self.wait(lambda notes: "head" in notes)
        os.environ["RAY_ADDRESS"] = address = json.loads((self.folder / "head").read_text())["address"]
        self.start_ray(f"--address={address}")
        self.note(f"joined.{self.number}")
        self.wait(lambda notes: "status" in notes)

    def start_head(self) -> int:
        """Returns the dashboard's port."""
        port, dashboard, client, *metrics = free_ports(5)
        address = self.start_ray(
            *("--head", f"--port={port}", f"--ray-client-server-port={client}", *_address_flags()),
            *("--include-dashboard=true", "--dashboard-host=0.0.0.0", f"--dashboard-port={dashboard}"),
            AUTOSCALER_METRIC_PORT=str(metrics[0]),
            DASHBOARD_METRIC_PORT=str(metrics[1]),
            RAY_JOB_STOP_WAIT_TIME_S=str(self.spec["seconds_to_stop"]),
        )
        url = f"http://{address.rpartition(':')[0]}:{dashboard}"
        self.note("head", json.dumps({"address": address, "dashboard": url}))
        return dashboard

    def copy_log(self) -> None:
        file = RAYS_FOLDER / f"session_latest/logs/job-driver-{self.spec['name']}.log"
        with suppress(FileNotFoundError), file.open("rb") as log:
            log.seek(self.copied)
            shutil.copyfileobj(log, sys.stdout.buffer)
            self.copied = log.tell()
        sys.stdout.buffer.flush()

    def lead(self, command: str) -> int:
        import ray
        from ray.job_submission import JobSubmissionClient

        has_token = tuple(map(int, ray.__version__.split(".")[:2])) >= _TOKEN_FROM
        if not has_token and os.environ["RAY_AUTH_MODE"] != "disabled":
            raise Fault("no-token", f"Ray {ray.__version__} has no token, so other users could run code as you")
        port, name = self.start_head(), self.spec["name"]
        self.wait(lambda notes: all(f"joined.{number}" in notes for number in range(1, self.count)))
        os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1"
        client = JobSubmissionClient(f"http://127.0.0.1:{port}")
        client.submit_job(entrypoint=command, submission_id=name, runtime_env=self.spec["runtime_env"])
        self.note("running")
        is_stopping, last_moment, answered = False, math.inf, time.monotonic()

        def has_ended(notes: set[str]) -> bool:
            nonlocal is_stopping, last_moment, answered
            self.copy_log()
            if "cancelled" in notes:
                last_moment = min(last_moment, time.monotonic() + _SECONDS_TO_END)
            if time.monotonic() >= last_moment:
                raise Cancelled(0)
            try:
                if notes & {"time-is-up", "signalled"} and not is_stopping:
                    client.stop_job(name)
                    is_stopping = True
                    why = "Slurm is taking the nodes back" if "signalled" in notes else "The time limit is near"
                    say(f"{why}, so the job gets SIGTERM.")
                status, answered = client.get_job_status(name), time.monotonic()
            except (OSError, RuntimeError):
                # A busy dashboard fails now and then, while the job goes on.
                if time.monotonic() - answered > _LONGEST_SILENCE_S:
                    raise
                return False
            return bool(status.is_terminal())

        self.wait(has_ended)
        info = client.get_job_info(name)
        if info.status == "SUCCEEDED":
            return 0
        if "signalled" in self.notes():
            return 128 + signal.SIGTERM
        if is_stopping:
            raise Fault("deadline", "It was ended just before its time limit")
        if not (code := info.driver_exit_code):
            raise Fault("ray", f"Ray says: {info.message}")
        return int(128 - code if code < 0 else code)


def _cancel(*_: object) -> NoReturn:
    """Without cgroups, Slurm signals every process at once."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise Cancelled(_SECONDS_TO_END)


def run(node: Node, command: str) -> NoReturn:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, _cancel)
    node.note(f"began.{node.number}")
    status, patience = 1, 0
    try:
        node.examine()
        if node.number:
            node.work()
        else:
            status = node.lead(command)
    except Fault as fault:
        node.note(f"fault.{node.number}", " ".join(fault.args))
    except (OSError, RuntimeError, ValueError) as error:
        node.note(f"fault.{node.number}", f"ray On {node.name}: {error}")
    except Cancelled as cancelled:
        status, patience = 128 + signal.SIGTERM, cancelled.args[0]
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if not node.number:
            node.note("status", status)
        end_all_processes(patience)
        node.copy_log()
    # At exit, Ray would write a code for the terminal's colours into the job's log.
    os._exit(0)


def main(name_of_try: str, task: str, *words: str) -> None:
    spec, folder = json.loads((JOB / "node.json").read_bytes()), JOB / "tries" / name_of_try
    if task == "prepare":
        prepare(spec)
        return
    become_the_job(spec, host := host_variables())
    if task == "run":
        run(Node(folder, spec, host), *words)
    os.environ.update(TERM=words[0], RAY_ADDRESS=json.loads((folder / "head").read_text())["address"])
    os.execv(sys.executable, [sys.executable, str(JOB / "as_the_job.py"), spec["name"], *words[1:]])


if __name__ == "__main__":
    main(*sys.argv[1:])
