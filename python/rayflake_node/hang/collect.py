"""Asking the ranks on this node where they stand."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rayflake_node.hang import rank_thread
from rayflake_node.hang.endpoints import chosen_network
from rayflake_node.hang.rank import Frame, Rank
from rayflake_node.hang.recorder import read_recorder
from rayflake_node.hang.stacks import spy_on, training_stack

_ANSWER_SECONDS = 3


def _ask(card: Path, question: bytes, seconds: float = _ANSWER_SECONDS) -> list[bytes]:
    """Raises ConnectionRefusedError for a rank that has died."""
    parts = []
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(seconds)
        connection.connect(str(card.with_suffix(".socket")))
        connection.sendall(question)
        with connection.makefile("rb") as stream:
            while size := stream.read(8):
                parts.append(stream.read(int.from_bytes(size, "big")))
    return parts


def _with_answer(rank: Rank, state: dict[str, Any], dumps: list[bytes]) -> Rank:
    threads = [(name, [Frame(*frame) for frame in stack]) for name, stack in state["threads"]]
    recorded = read_recorder(dumps, state.get("backends"), state["groups"], state["now"], rank.since)
    return replace(rank, answers=True, stack=training_stack(threads), has_group=bool(state["groups"]), **recorded)


def _without_answer(rank: Rank) -> Rank:
    threads, rank = spy_on(rank.pid), replace(rank, has_group=True)
    return replace(rank, no_stack=threads) if isinstance(threads, str) else replace(rank, stack=training_stack(threads))


def _io_bytes(pid: int) -> int:
    with suppress(OSError):
        counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
        return int(counts["rchar"]) + int(counts["wchar"])
    return 0


def _is_on_one_machine(card: dict[str, Any]) -> bool:
    if size := card.get("local_world_size"):
        return bool(size == str(card["world_size"]))
    return bool(card["meeting"].startswith(("localhost:", "127.", "[::1]:", "::1:")))


def _rank_at(file: Path, node: str, is_only_node: bool) -> Rank | None:
    try:
        card = json.loads(file.read_bytes())
    except FileNotFoundError:
        return None
    rank = Rank(card["rank"], card["world_size"], card["meeting"], card["job"], node, card["pid"], card["since"])
    rank = replace(rank, io_bytes=_io_bytes(rank.pid), has_unasked_peers=is_only_node and not _is_on_one_machine(card))
    try:
        state, *dumps = _ask(file, rank_thread.ASK_STATE)
        rank = _with_answer(rank, json.loads(state), dumps)
    except (ConnectionError, FileNotFoundError):
        return replace(rank, is_alive=False)
    except (OSError, ValueError):
        rank = _without_answer(rank)
    return replace(rank, network=chosen_network(rank.pid, card["descriptors"], rank.meeting)) if rank.forming else rank


def _cards() -> list[Path]:
    """Another user may have made the folder, and an answer is unpickled."""
    cards = sorted((folder := Path(rank_thread.folder())).glob("*.json"))
    return cards if cards and folder.lstat().st_uid == os.geteuid() else []


def ranks_here(node: str, *, is_only_node: bool = False) -> list[Rank]:
    """With those that were killed, in this run or in an earlier one. `is_only_node`: no Ray leads to the others."""
    with ThreadPoolExecutor(16) as pool:
        return list(filter(None, pool.map(lambda file: _rank_at(file, node, is_only_node), _cards())))


def dumps_here(pids: list[int]) -> dict[int, list[bytes]]:
    """The recorder's own pickles of these processes, with each collective's stack. Each takes torch some seconds."""
    dumps = {}

    def fetch(file: Path) -> None:
        with suppress(OSError):
            if (pid := json.loads(file.read_bytes())["pid"]) in pids:
                dumps[pid] = _ask(file, rank_thread.ASK_DUMP, seconds=30)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(fetch, _cards()))
    return dumps
