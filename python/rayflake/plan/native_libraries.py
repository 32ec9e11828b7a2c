"""Python libraries that an added native package needs. They come from the project's lock alone."""

from rayflake.model.plan import Plan
from rayflake.plan.layers import NATIVE_PYTHON
from rayflake_core.audit.finding import Finding
from rayflake_core.names import normalize_name


def missing_library_findings(plan: Plan) -> list[Finding]:
    present = {normalize_name(each.name) for each in plan.native} | {each.name for each in plan.packages + plan.tools}
    return [
        Finding(
            f"dependency:{package.name}:{name}",
            False,
            f"The native package {package.name} needs the Python library {name}, and the lock has none of that "
            "name. Add it to the project's dependencies.",
        )
        for package in plan.native
        if package.layer == NATIVE_PYTHON
        for name in package.depends
        if normalize_name(name) not in present
    ]
