"""Lets `rayflake doctor --hang` ask a rank where it stands.

An image has this file as the module `rayflake_witness`, and every Python there calls `install`. Nothing more happens
until a process calls torch's `init_process_group`. From then on one thread waits at a socket that only its user can
reach. torch's flight recorder can be read from inside the process alone, and Gloo has no way to ask for it.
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
_BACKENDS_DUMPS = ("_dump_fr_trace", "_dump_nccl_trace")
_DAY, _REFUSED = 24 * 3600, 111
ASK_STATE, ASK_DUMP = b"s", b"d"


def folder() -> str:
    """Writable even where the root is not."""
    return f"/dev/shm/rayflake-ranks-{os.geteuid()}"


def _stack(frame: "FrameType | None") -> "list[tuple[str, int, str]]":
    """Outermost first."""
    frames = []
    while frame:
        frames.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return frames[::-1]


def _dumps(ending: str) -> list[bytes]:
    bindings = sys.modules["torch"]._C._distributed_c10d
    return [getattr(bindings, name + ending)() for name in _BACKENDS_DUMPS if hasattr(bindings, name + ending)]


def _state() -> list[bytes]:
    """The recorder's dumps follow as they are: reading them is no work for the job's process."""
    import json
    import threading
    import time

    names, world = {each.ident: each.name for each in threading.enumerate()}, sys.modules[_C10D]._world
    frames = {ident: frame for ident, frame in sys._current_frames().items() if ident != threading.get_ident()}
    groups = {name: list(world.pg_group_ranks.get(group, ())) for group, name in list(world.pg_names.items())}
    threads = [(names.get(ident, ""), _stack(frame)) for ident, frame in frames.items()]
    dumps = _dumps("_json")
    return [json.dumps({"now": time.time(), "threads": threads, "groups": groups}).encode(), *dumps]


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
            for part in _state() if question == ASK_STATE else _dumps("") if question == ASK_DUMP else []:
                connection.sendall(len(part).to_bytes(8, "big") + part)


class _Witness:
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
        threading.Thread(target=_serve, args=(server,), name="rayflake-witness", daemon=True).start()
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


def _watch(c10d: "ModuleType") -> None:
    import functools
    import inspect
    from contextlib import suppress

    original, witnesses = c10d.init_process_group, {}

    @functools.wraps(original)
    def init_process_group(*arguments: "Any", **options: "Any") -> "Any":
        with suppress(Exception):
            if os.getpid() not in witnesses:
                witnesses[os.getpid()] = _Witness()
            witnesses[os.getpid()].announce(inspect.signature(original).bind(*arguments, **options).arguments)
        return original(*arguments, **options)

    vars(c10d)["init_process_group"] = init_process_group


class _Finder:
    """Finds nothing itself. It only learns when torch has defined `init_process_group`."""

    def find_spec(self, name: str, path: "Sequence[str] | None", target: "Any" = None) -> "ModuleSpec | None":
        if name != _C10D:
            return None
        others = (each.find_spec(name, path, target) for each in sys.meta_path if each is not self)
        spec = next(filter(None, others), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: "ModuleType") -> None:
                execute(module)
                if module.__name__ == _C10D:
                    _watch(module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec


def install() -> None:
    if os.environ.get("RAYFLAKE_WITNESS") != "0" and not any(isinstance(each, _Finder) for each in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
