"""Measuring a step, and printing the results."""

import re
import shutil
import statistics
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

OURS, PEER, SHORT_CUT = "rayflake", "Dockerfile", "Short cut"


class Results:
    def __init__(self):
        self._rows = defaultdict(lambda: defaultdict(list))

    def add(self, step, unit, side, value):
        print(f"{side}: {step}: {value:.4g} {unit}", file=sys.stderr, flush=True)
        self._rows[step, unit][side].append(value)

    @contextmanager
    def timing(self, step, side):
        begun = time.monotonic()
        yield
        self.add(step, "s", side, time.monotonic() - begun)

    @contextmanager
    def pushing(self, step, side, site):
        """Yields the blobs that the registry gained, once the step has ended."""
        site.run("sync")
        before, gained = site.blobs(), {}
        with self.timing(step, side):
            yield gained
        gained.update(site.blobs().items() - before.items())
        self.add(step, "MB pushed", side, sum(gained.values()) / 1e6)

    @contextmanager
    def peaks(self, step, side, folder):
        """How far the whole machine's memory and disk rise. The page cache doesn't count."""

        def in_use():
            available = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1]
            return -1024 * int(available), shutil.disk_usage(folder).used

        def watch():
            while not ended.wait(0.5):
                samples.append(in_use())

        samples, ended = [in_use()], threading.Event()
        threading.Thread(target=watch, daemon=True).start()
        yield
        ended.set()
        for unit, values in zip(("GB of memory", "GB of disk"), zip(*samples, strict=True), strict=True):
            self.add(step, unit, side, (max(values) - values[0]) / 1e9)

    def table(self):
        sides = (OURS, PEER, SHORT_CUT)
        lines = [["Step", "Unit", *sides, f"{PEER} / {OURS}"], ["---"] * 6]
        for (step, unit), values in self._rows.items():
            ours, peer = (statistics.median(values[side] or [0]) for side in (OURS, PEER))
            ratio = _figure(peer / ours) if ours and peer else ""
            lines.append([step, unit, *(_summary(values[side]) for side in sides), ratio])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _summary(values):
    if not values:
        return ""
    least, most = _figure(min(values)), _figure(max(values))
    return _figure(statistics.median(values)) + (f" ({least} to {most})" if least != most else "")
