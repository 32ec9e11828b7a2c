"""Lets `rayflake doctor --hang` ask a rank where it stands.

An image has this file as the module `rayflake_rank_thread`, and every Python there calls `install`. Nothing more
happens until a process calls torch's `init_process_group`. From then on one thread waits at a socket that only its
user can reach. torch's flight recorder can be read from inside the process alone.
"""

# Each import costs every start of Python, so the others are made where they are needed.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import FrameType, ModuleType
    from typing import Any

_C10D = "torch.distributed.distributed_c10d"
_PR_SET_PTRACER, _ANY_PROCESS = 0x59616D61, -1
_DAY, _REFUSED = 24 * 3600, 111
# Under Slurm, a node's jobs share /dev/shm and Ray's first id, but each has its own folder here.
_OF_A_SLURM_JOB = "/.rayflake/node"
ASK_STATE, ASK_DUMP = b"s", b"d"


def folder() -> str:
    """Writable even where the root is not."""
    parent = _OF_A_SLURM_JOB if os.access(_OF_A_SLURM_JOB, os.W_OK) else "/dev/shm"
    return f"{parent}/rayflake-ranks-{os.geteuid()}"


def _stack(frame: "FrameType | None") -> "list[tuple[str, int, str]]":
    """Outermost first."""
    frames = []
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


def _backends() -> list[str]:
    """By the names that they give themselves: from torch 2.15 on, who asks for "nccl" gets "nccl2"."""
    names = set()
    for group in list(sys.modules[_C10D]._world.pg_names):
        names |= {group._get_backend(device).name() for device in group._device_types} or {group.name()}
    return sorted(name.replace(":", "_") for name in names)


def _dump(backend: str, *, as_json: bool) -> "bytes | None":
    """Each backend has a recorder of its own, if this torch records it at all."""
    import json
    import pickle

    bindings = sys.modules["torch"]._C._distributed_c10d
    name = "_dump_nccl_trace" if backend == "nccl" else "_dump_fr_trace"
    function = getattr(bindings, name + "_json" * as_json, None)
    try:
        if function and backend in ("nccl", "gloo"):
            return bytes(function())
        if function:
            return bytes(function(backend=backend))
        # torch 2.4 has only the pickle.
        return json.dumps(pickle.loads(getattr(bindings, name)(includeStackTraces=False))).encode()
    except (AttributeError, TypeError):
        return None


def _state() -> list[bytes]:
    """The recorder's dumps follow as they are: reading them is no work for the job's process."""
    import json
    import threading
    import time

    names, world = {each.ident: each.name for each in threading.enumerate()}, sys.modules[_C10D]._world
    frames = {ident: frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()}
    groups = {name: list(world.pg_group_ranks.get(group, ())) for group, name in list(world.pg_names.items())}
    threads = [(names.get(ident, ""), _stack(frame)) for ident, frame in frames.items()]
    backends = _backends()
    dumps = [_dump(backend, as_json=True) or b"{}" for backend in backends]
    state = {"now": time.time(), "threads": threads, "groups": groups, "backends": backends}
    return [json.dumps(state).encode(), *dumps]


def _pickles() -> list[bytes]:
    return list(filter(None, (_dump(backend, as_json=False) for backend in _backends())))


def _serve(server: "socket.socket") -> None:
    from contextlib import suppress

    while True:
        try:
            connection, _ = server.accept()
        except OSError:
            return
        # Whatever fails here, the job must not notice.
        with connection, suppress(Exception):
            connection.settimeout(30)
            question = connection.recv(1)
            for part in _state() if question == ASK_STATE else _pickles() if question == ASK_DUMP else []:
                connection.sendall(len(part).to_bytes(8, "big") + part)


class _Listener:
    def __init__(self) -> None:
        import atexit
        import ctypes
        import socket
        import threading

        os.makedirs(folder(), mode=0o700, exist_ok=True)  # noqa: PTH103
        if os.lstat(folder()).st_uid != os.geteuid():
            raise PermissionError(folder())
        _forget_the_long_dead()
        self.pid, self._path = os.getpid(), f"{folder()}/{os.urandom(6).hex()}"
        server = socket.socket(socket.AF_UNIX)
        server.bind(f"{self._path}.socket")
        server.listen(64)
        threading.Thread(target=_serve, args=(server,), name="rayflake-rank-thread", daemon=True).start()
        # A data loader's worker would keep the socket open, and so make a dead rank look alive.
        os.register_at_fork(after_in_child=server.close)
        atexit.register(self._leave)
        # Where Yama lets only a parent trace, this lets py-spy read the stack. It must still be the same user's.
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_long(_ANY_PROCESS), 0, 0, 0)

    def announce(self, call: "dict[str, Any]") -> None:
        """In a file, since a rank that has died or holds the GIL cannot say who it is."""
        import json
        import time

        def number(name: str) -> int:
            return int(call[name] if call.get(name, -1) != -1 else os.environ.get(name.upper(), -1))

        method = call.get("init_method") or "env://"
        meeting = f"{os.environ.get('MASTER_ADDR')}:{os.environ.get('MASTER_PORT')}"
        card = {
            "pid": self.pid,
            "rank": number("rank"),
            "world_size": number("world_size"),
            "meeting": meeting if method.startswith("env://") else method.removeprefix("tcp://").partition("?")[0],
            "job": os.environ.get("RAY_JOB_ID"),
            "since": time.time(),
            "local_world_size": os.environ.get("LOCAL_WORLD_SIZE"),
            # Those that it opens later are the process group's.
            "descriptors": [int(name) for name in os.listdir("/proc/self/fd") if _is_socket(name)],  # noqa: PTH208
        }
        with open(f"{self._path}.new", "w") as file:  # noqa: PTH123
            json.dump(card, file)
        os.replace(f"{self._path}.new", f"{self._path}.json")  # noqa: PTH105

    def _leave(self) -> None:
        from contextlib import suppress

        for ending in (".json", ".socket") if os.getpid() == self.pid else ():
            with suppress(OSError):
                os.unlink(self._path + ending)  # noqa: PTH108


def _forget_the_long_dead() -> None:
    """A process that is killed leaves its files, and a cluster may run thousands."""
    import socket
    import time
    from contextlib import suppress
    from pathlib import Path

    for path in Path(folder()).glob("*.socket"):
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            if path.stat().st_mtime < time.time() - _DAY and connection.connect_ex(str(path)) == _REFUSED:
                path.with_suffix(".json").unlink(missing_ok=True)
                path.unlink()


def _is_socket(descriptor: str) -> bool:
    try:
        return os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:")  # noqa: PTH115
    except OSError:
        return False


def _switch_on_an_old_recorder() -> None:
    """Before 2.8, torch reads only the variable's old name. Later ones warn of it, so the image can't set it."""
    size = os.environ.get("TORCH_FR_BUFFER_SIZE")
    if size and not hasattr(sys.modules["torch"]._C._distributed_c10d, "_dump_fr_trace"):
        os.environ.setdefault("TORCH_NCCL_TRACE_BUFFER_SIZE", size)


def _watch(c10d: "ModuleType") -> None:
    import functools
    import inspect
    from contextlib import suppress

    original, listeners = c10d.init_process_group, {}

    @functools.wraps(original)
    def init_process_group(*arguments: "Any", **options: "Any") -> "Any":
        with suppress(Exception):
            _switch_on_an_old_recorder()
            if os.getpid() not in listeners:
                listeners[os.getpid()] = _Listener()
            listeners[os.getpid()].announce(inspect.signature(original).bind(*arguments, **options).arguments)
        return original(*arguments, **options)

    vars(c10d)["init_process_group"] = init_process_group


class _Finder:
    """Finds nothing itself. It only learns when torch has defined `init_process_group`."""

    _is_asking = False

    def find_spec(self, name: str, path: "Sequence[str] | None", target: "Any" = None) -> "ModuleSpec | None":
        if name != _C10D or self._is_asking or name in sys.modules:
            return None
        import importlib.util
        from contextlib import suppress

        # Python knows how to ask each kind of finder. It asks this one again, and so may the others.
        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        # A loader that can't be watched must still load.
        with suppress(AttributeError, TypeError):
            loader: Any = spec and spec.loader
            execute = loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == _C10D and hasattr(module, "init_process_group"):
                    _watch(module)

            vars(loader)["exec_module"] = exec_module
        return spec


def install() -> None:
    if os.environ.get("RAYFLAKE_WITNESS") != "0" and not any(isinstance(each, _Finder) for each in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
