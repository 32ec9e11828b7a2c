"""Runs in a RayJob's submitter. It prints the job's log once, and ends only when Ray says that the job has ended.

KubeRay deletes the cluster soon after its submitter ends, and `ray job logs --follow` ends whenever its stream closes.
The manifest holds this text, so it works with any image.
"""

import codecs
import contextlib
import io
import json
import os
import socket
import sys
import threading
import time
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

PREFIX = "rayflake submitter: "
VERDICTS = {"SUCCEEDED": "succeeded", "FAILED": "failed", "STOPPED": "was stopped"}
FAULTS = OSError, HTTPException, ValueError
# After this long without an answer, the head counts as lost. KubeRay 1.8 gives it as long.
SILENCE_S = 300
# The head's name goes with its cluster, as after `rayflake stop`. Until this pod ends, it keeps its node.
NAMELESS_S = 60
KUBERNETES_TOKEN = Path("/var/run/secrets/ray.io/serviceaccount/token")


def ask(url: str, timeout: float = 30) -> HTTPResponse:
    token = KUBERNETES_TOKEN.read_text() if KUBERNETES_TOKEN.exists() else os.environ.get("RAY_AUTH_TOKEN")
    request = Request(url, headers={"Authorization": f"Bearer {token.strip()}"} if token else {})
    reply: HTTPResponse = build_opener(ProxyHandler({})).open(request, timeout=timeout)
    return reply


class Log:
    """The file as bytes: Ray's own stream of it breaks, each time anew, at one that is not UTF-8."""

    def __init__(self, address: str, job: str) -> None:
        self.address, self.job, self.node = address, job, ""
        self.lock, self.taken, self.last = threading.Lock(), 0, "\n"
        self.decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)

    def copy(self, how: str) -> bool:
        query = urlencode({"node_id": self.node, "filename": f"job-driver-{self.job}.log", "lines": -1})
        with contextlib.suppress(*FAULTS), ask(f"{self.address}/api/v0/logs/{how}?{query}", SILENCE_S) as reply:
            offset = 0
            while chunk := reply.read1(2**16):
                with self.lock:
                    self.show(self.decoder.decode(chunk[self.taken - offset :]))
                    offset += len(chunk)
                    self.taken = max(self.taken, offset)
            return True
        return False

    def show(self, text: str) -> None:
        self.last = text[-1:] or self.last
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()

    def follow(self) -> None:
        while True:
            time.sleep(1 if self.node else 0.1)
            if self.node:
                self.copy("stream")

    def end(self, words: str) -> None:
        self.lock.acquire()  # For good: nothing comes after these words.
        self.show(self.decoder.decode(b"", final=True))
        self.show("\n" * (self.last != "\n") + f"{PREFIX}{words}\n")


def is_nameless(error: Exception) -> bool:
    """A DNS server that is away gives another error."""
    reason = getattr(error, "reason", None)
    return isinstance(reason, socket.gaierror) and reason.errno == socket.EAI_NONAME


def main(address: str, job: str) -> int:
    log = Log(address, job)
    answered = named = time.monotonic()
    threading.Thread(target=log.follow, daemon=True).start()
    info: dict[str, Any] = {}
    while info.get("status") not in VERDICTS:
        time.sleep(1 if info else 0.2)
        try:
            with ask(f"{address}/api/jobs/{job}") as reply:
                info = json.load(reply)
            answered = named = time.monotonic()
            log.node = info.get("driver_node_id") or ""
        except FAULTS as error:
            now = time.monotonic()
            named = named if is_nameless(error) else now
            if now - named > NAMELESS_S:
                log.end(f"Job '{job}' has lost its cluster")
                # After a failure, Kubernetes would start another pod to wait for that cluster.
                return 0
            # A new head knows no such job.
            if (isinstance(error, HTTPError) and error.code == 404) or now - answered > SILENCE_S:
                log.end(f"Job '{job}' is lost: {error}")
                return 1
    for _ in range(10):
        if not log.node or log.copy("file"):
            break
        time.sleep(1)
    why = f"\nStatus message: {info.get('message')}" * (info["status"] == "FAILED")
    log.end(f"Job '{job}' {VERDICTS[info['status']]}{why}")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
