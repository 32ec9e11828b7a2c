"""`rayflake submit`: from the project as it is now to a running job."""

import argparse
import signal
import sys
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from rayflake.cli.arguments import add_reuse, add_reuse_key, add_sign_layers, add_variant
from rayflake.cli.job_arguments import add_running_cluster, place_given
from rayflake.cli.manifest_choices import TABLE
from rayflake.cli.manifest_options import OPTIONS, add_option
from rayflake.cli.submit_request import request_from
from rayflake.submit.cluster_job import ClusterJob
from rayflake.submit.console import Log, say
from rayflake.submit.job import Gone, Job
from rayflake.submit.kubectl import kubectl_for
from rayflake.submit.places import ray_at
from rayflake.submit.records import Place, Record, keep_record, log_file, start_record
from rayflake.submit.report import Reason, Report
from rayflake.submit.warm_job import WarmJob

_OWN_HELP = {
    "image": "the kind to build, such as eks-efa, or an image to run as it is (default: the kind last pushed)",
    "name": "the job's name (default: the project's, with random letters)",
    "entrypoint": "the job as one shell command, in place of COMMAND",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake submit [OPTIONS] -- COMMAND..."
    parser.add_argument("--project", metavar="DIR", type=Path, help="the project (default: the nearest above)")
    add_variant(parser)
    add_running_cluster(parser)
    parser.add_argument("--to", metavar="DEST", help="docker://REGISTRY/NAME (default: where the project last pushed)")
    add_reuse(parser, "look for signed layers in this repository too; repeatable")
    add_reuse_key(parser)
    add_sign_layers(parser)
    parser.add_argument("--no-wait", action="store_true", help="print the job's name, and leave it running")
    parser.add_argument("--json", action="store_true", help="print the report as JSON, and the log on standard error")
    section = parser.add_argument_group("as for `rayflake manifest rayjob`", f"Each is also a key of [{TABLE}].")
    for option in (option for option in OPTIONS.values() if "rayjob" in option.kinds):
        add_option(section, replace(option, help=_OWN_HELP.get(option.key, option.help)))
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="what to run")


def _see_through(job: Job, submitted: Report, place: Place, args: argparse.Namespace) -> int:
    name = submitted.name
    start_record(name, place)
    say(f"Submitted the job {name}, with {submitted.image}")
    if args.no_wait:
        print(submitted.as_json() if args.json else name)
        return 0
    log = Log((sys.stderr if args.json else sys.stdout).buffer, log_file(name))
    try:
        report = job.follow(log, may_end_it=True)
    except Gone:
        log.is_whole = False
        report = structs.replace(
            submitted, state="stopped", reasons=(Reason("deleted", "The cluster no longer has it"),)
        )
    except KeyboardInterrupt:
        say(f"The job goes on. `rayflake logs -f {name}` follows it, and `rayflake stop {name}` ends it.")
        return 128 + signal.SIGINT
    keep_record(name, Record(place, report, log.is_whole))
    if args.json:
        print(report.as_json())
    else:
        print(*report.lines(), sep="\n", file=sys.stderr)
    return report.exit_status


def run(args: argparse.Namespace) -> int:
    request = request_from(args)
    place = place_given(args, request.choices.get("namespace"))
    if not place.address:
        kubectl = kubectl_for(None, place.namespace)
        place = structs.replace(place, context=kubectl.context, namespace=kubectl.namespace)
    # Each is imported late, since the time to a job's first line counts.
    if place.is_running_cluster:
        from rayflake.cli.submit_warm import check_flags, submit_to_running

        check_flags(args, request)
        with ray_at(place) as api:
            return _see_through(WarmJob(api, request.name), submit_to_running(request, place, api), place, args)
    from rayflake.cli.submit_new import submit_with_cluster

    return _see_through(ClusterJob(kubectl, request.name), submit_with_cluster(request, kubectl), place, args)
