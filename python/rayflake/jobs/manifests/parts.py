"""From the user's choices to the parts that a deployment is written from."""

from dataclasses import fields, replace

from rayflake.deploy.cluster import WORKER_GROUP, Cluster, Group, Head
from rayflake.deploy.instances import worker_for
from rayflake.deploy.kuberay import START_DEADLINE_S, Job
from rayflake.deploy.kueue import Queue
from rayflake.deploy.placement import Placement
from rayflake.deploy.pod_options import PodOptions
from rayflake.deploy.ray_up import Account
from rayflake.deploy.runtime_env import for_submitter
from rayflake.deploy.values import at_least
from rayflake.deploy.workbench import DEFAULT_HOME, Workbench
from rayflake.jobs.manifests.choices import Choices
from rayflake.jobs.manifests.options import DEFAULT_NAME, DEFAULT_WORKERS
from rayflake.model.project import Project
from rayflake_core.errors import UserError


def pod_options_of(choices: Choices, project: Project) -> PodOptions:
    return PodOptions(
        user=choices.get("user") or project.settings.image_user,
        namespace=choices.get("namespace"),
        labels=choices.get("labels", {}),
        service_account=choices.get("service-account"),
        pull_secrets=choices.get("pull-secret", ()),
        env=choices.get("env", {}),
        env_secrets=choices.get("env-from-secret", ()),
        volumes=choices.get("volume", ()),
    )


def placement_of(choices: Choices) -> Placement:
    return Placement(choices.get("node-selectors", {}), choices.get("toleration", ()), choices.get("spot") or None)


def cluster_of(choices: Choices, *, in_pods: bool) -> Cluster:
    for_every_pod = choices.get("toleration", ())
    groups = [_group(WORKER_GROUP, choices, in_pods=in_pods)]
    for name, own in choices.groups.items():
        try:
            group = _group(name, own, in_pods=in_pods)
        except UserError as error:
            raise UserError(f"{own.where}: {str(error).replace('--', '')}") from None
        tolerations = (*for_every_pod, *group.placement.tolerations)
        groups.append(replace(group, placement=replace(group.placement, tolerations=tolerations)))
    # Where there are spot nodes, the head must not land on one: the cluster ends with it.
    head_spot = False if any(group.placement.spot for group in groups) else None
    return Cluster(
        name=choices.get("name", DEFAULT_NAME),
        image=choices.get("image"),
        groups=tuple(groups),
        head=head_of(choices, spot=head_spot),
        json_logs=choices.get("json-logs", False),
        pod_monitor=choices.get("pod-monitor", False),
        loki=choices.get("loki-url"),
    )


def head_of(choices: Choices, *, spot: bool | None) -> Head:
    placement = Placement(choices.get("head-node-selectors", {}), choices.get("toleration", ()), spot)
    return Head(choices.get("head-cpu", Head.cpus), choices.get("head-memory", Head.memory), placement)


def workbench_of(choices: Choices) -> Workbench:
    name = choices.get("name", DEFAULT_NAME)
    return Workbench(
        name=name,
        image=choices.get("image"),
        size=head_of(choices, spot=False),
        home=choices.get("home", DEFAULT_HOME),
        token_secret=choices.get("token-secret", f"{name}-workbench"),
        cluster=choices.get("cluster"),
    )


def _group(name: str, choices: Choices, *, in_pods: bool) -> Group:
    most = choices.get("max-workers")
    workers = at_least("--workers", choices.get("workers", DEFAULT_WORKERS), 1 if most is None else 0)
    max_workers = workers if most is None else at_least("--max-workers", most, max(workers, 1))
    worker = worker_for(
        choices.get("instance-type"),
        cpus=choices.get("cpus"),
        memory=choices.get("memory"),
        gpus=choices.get("gpus"),
        # EFA joins machines, and a lone worker has no other to talk to.
        efa_devices=choices.get("efa", 0 if max_workers == 1 else None),
        shares_machine=in_pods,
    )
    disks = choices.get("ephemeral-storage"), choices.get("scratch")
    return Group(name, worker, workers, max_workers, placement_of(choices), *disks)


def queue_of(choices: Choices) -> Queue | None:
    if choices.get("priority-class") and choices.get("queue") is None:
        raise UserError("--priority-class orders the jobs of a queue. Add --queue.")
    return Queue(choices.get("queue"), choices.get("priority-class")) if choices.get("queue") else None


def job_of(choices: Choices) -> Job:
    runtime_env = None if choices.runtime_env is None else for_submitter(choices.runtime_env)
    deadlines = choices.get("deadline"), choices.get("start-deadline", START_DEADLINE_S)
    return Job(choices.get("entrypoint"), *deadlines, choices.get("retries"), runtime_env)


def account_of(choices: Choices, group: Group) -> Account:
    if (group.worker.gpus or group.worker.efa_devices) and not group.worker.instance_type:
        raise UserError("ray-up starts machines, so --gpus and --efa need a type that has them. Add --instance-type.")
    account = Account(**{each.name: choices.get(each.name.replace("_", "-")) for each in fields(Account)})
    if account.capacity_reservation and account.capacity_block:
        raise UserError("the workers start in a --capacity-reservation or in a --capacity-block. Leave one out.")
    if account.capacity_reservation or account.capacity_block:
        if not group.worker.instance_type:
            raise UserError(
                "a reservation holds machines of one type, which the workers must have. Add --instance-type."
            )
        if group.placement.spot:
            raise UserError("the workers start in a reservation or on --spot capacity. Leave one out.")
    return account
