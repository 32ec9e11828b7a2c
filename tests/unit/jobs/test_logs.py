"""No line of a job's log is lost or repeated, wherever a connection is cut."""

import io
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import urllib3
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.jobs.console import Log
from rayflake.jobs.job import Gone
from rayflake.jobs.kuberay.pod_log import JobsLines, StampedLines
from rayflake.jobs.ray_api.client import RayApi
from rayflake.jobs.ray_api.job import ApiJob, Position

START = datetime(2026, 1, 1, tzinfo=UTC)
OPENING = b"Running entrypoint for job tune: python train.py\n"
# Few, so that equal lines meet.
LINES = st.sampled_from([b"a\n", b"b\n", b"\n", b"\xff 50%\r100%\n"])
CUTS = st.lists(st.integers(0, 60), max_size=5)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.sampled_from([0, 0.3, 1, 5]), st.sampled_from([0, 0.5]), LINES), max_size=30), CUTS)
def test_kubelets_log_is_taken_up_where_it_was_cut(written, cuts):
    clock, stored = START, []
    for pause, lateness, line in written:
        clock += timedelta(seconds=pause)
        stored.append((clock - timedelta(seconds=lateness), line))
    reader, taken = StampedLines(), []
    for cut in (*cuts, None):
        since = [datetime.fromisoformat(option.partition("=")[2]) for option in reader.resume()]
        sent = [f"{time.isoformat()} ".encode() + line for time, line in stored if not since or time >= since[0]]
        taken += [line for each in sent[:cut] if (line := reader.take(each)) is not None]
    assert taken == [line for _, line in stored]


@settings(derandomize=True)
@given(st.lists(LINES, max_size=20), CUTS, st.integers(1, 9), st.sampled_from([b"", b"no end"]))
def test_rays_log_is_sent_from_its_start_each_time_and_shown_once(lines, cuts, size, end):
    whole, shown = OPENING + b"".join(lines) + end, io.BytesIO()
    position = Position(Log(shown))
    for sent in (*(whole[: len(OPENING) - 5 + cut] for cut in cuts), whole):
        for offset in range(0, len(sent), size):
            position.take(offset, sent[offset : offset + size])
    position.finish()
    assert shown.getvalue() == b"".join(lines) + (end and end + b"\n")


def test_a_second_submitter_repeats_nothing_and_a_retry_is_shown_whole():
    verdict = b"2026-01-01 00:00:00,000\tERR cli.py:73 -- Job 'tune' failed\n"
    lines = JobsLines(Log(shown := io.BytesIO()))
    for job, printed in (("first", [b"1\n"]), ("first", [b"1\n", b"2\n", verdict, b"2\n"]), ("second", [b"1\n"])):
        lines.start(job)
        for line in (OPENING, *printed):
            lines.take(line)
    assert shown.getvalue() == b"1\n2\n1\n"


def test_a_proxys_404_is_no_lost_job_until_it_lasts(monkeypatch):
    def follow(words, seconds):
        pauses = []

        def answer(*_, **__):
            if sum(pauses) < seconds:
                return urllib3.HTTPResponse(words, status=404)
            return urllib3.HTTPResponse(b'{"status": "SUCCEEDED", "entrypoint": "true"}', status=200)

        clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: sum(pauses))
        monkeypatch.setattr("rayflake.jobs.ray_api.job.time", clock)
        monkeypatch.setattr(RayApi, "_send", answer)
        return ApiJob(RayApi("dev", str, list), "tune").follow(Log(), may_end_it=True)

    assert follow(b"404 page not found", 30).state == "succeeded"
    for words, seconds in ((b"404 page not found", 900), (b"Job tune does not exist", 30)):
        with pytest.raises(Gone):
            follow(words, seconds)
