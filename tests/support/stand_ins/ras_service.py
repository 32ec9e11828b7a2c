"""A stand-in for NCCL's RAS service, which starts only with a GPU. It follows NCCL's src/ras/client_support.cc."""

import json
import socketserver
import threading
import time
from contextlib import contextmanager


def _report(counts, output_format):
    if output_format == "text":
        return f"Job summary\n===========\n{len(counts)} processes\n"
    running = {"init_state": 0, "async_error": 0, "finalize_called": False, "destroy_flag": False, "abort_flag": False}
    ranks = [
        {"rank": rank, "host": "127.0.0.1", "pid": pid, "status": running, "collective_counts": {"AllReduce": count}}
        for rank, (pid, count) in enumerate(counts.items())
    ]
    communicator = {"hash": "0xae94", "size": len(ranks), "ranks": ranks, "missing_ranks": []}
    return json.dumps({"timestamp": time.strftime("%F %T"), "communicators": [communicator]}, indent=2) + "\n"


@contextmanager
def serving(counts, port=0, knows_formats=True):
    """`counts` has the all-reduces of each pid. Yields the port, and the lines that clients have sent."""
    heard = []

    class Client(socketserver.StreamRequestHandler):
        def handle(self):
            output_format = "text"
            for line in (each.decode().rstrip("\r\n") for each in self.rfile):
                heard.append(line)
                command = line.lower()
                if command in ("status", "verbose status"):
                    self.wfile.write(_report(counts, output_format).encode())
                    return
                if command.startswith("client protocol "):
                    answer = "SERVER PROTOCOL 2"
                elif command.startswith("timeout ") and command[8:].isdigit():
                    answer = "OK"
                elif knows_formats and command in ("set format text", "set format json"):
                    output_format, answer = command[11:], "OK"
                else:
                    answer = f"ERROR: Unknown command {line}"
                self.wfile.write(f"{answer}\n".encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Client) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1], heard
        server.shutdown()
