"""Locking the steps that use the network: each is run, and rayflake.lock gets the hash of what it wrote."""

from msgspec.structs import replace

from rayflake.image.held_folders import scratch_folder
from rayflake.locks.record import record_of, whole_record, with_record, write_record
from rayflake.locks.renew import Update
from rayflake.model.plan import Plan, StepResult
from rayflake.model.project import Project
from rayflake.model.settings import Step
from rayflake.plan.inputs import prepare_inputs
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.steps import asked_of
from rayflake_core.layers.step_results import listing_of, sha256_of


def _run(project: Project, plan: Plan, step: Step) -> StepResult:
    # Imported late: few projects have such a step.
    from rayflake.image.making import Making

    plan = replace(
        plan, steps=tuple(replace(each, locked=None) if each.name == step.name else each for each in plan.steps)
    )
    with scratch_folder() as scratch:
        copies = prepare_inputs(project, outline_of(plan, [], None), scratch / "copies").copies
        result = Making(project, "eks", plan, copies, scratch).run(step.name)
        return StepResult(asked_of(project, step, plan.target.python), sha256_of(result), listing_of(result))


def lock_steps(project: Project, update: Update) -> list[str]:
    """Returns what moved, in lines for people."""
    lines = []
    for step in (step for step in project.settings.step if step.network):
        plan = plan_as_far_as_possible(project).checked(but_for_steps=True)
        record, asked = record_of(project), asked_of(project, step, plan.target.python)
        # A variant takes the project's own result where it can.
        known = [
            each
            for each in (record.steps.get(step.name), whole_record(project).steps.get(step.name))
            if each and each.asked == asked
        ]
        result = known[0] if known and not update.among([step.name]) else _run(project, plan, step)
        write_record(project, with_record(project, replace(record, steps={**record.steps, step.name: result})))
        if [result] != known[:1]:
            lines.append(
                f"The step `{step.name}` wrote {len(result.files):,} files and folders, with hash {result.sha256[:12]}."
            )
    return lines
