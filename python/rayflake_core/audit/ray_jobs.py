"""Whether the image's Ray can take a job. The finished image is judged, so what a step installs or removes counts."""

from collections.abc import Collection, Sequence

from rayflake_core.audit.finding import Finding
from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.ray_needs import NO_RAY, OF_EVERY_DASHBOARD, OF_SOME_DASHBOARDS, RAY_JOBS, describe_lack
from rayflake_core.audit.summary import Summary
from rayflake_core.names import normalize_name


def _installed(tree: ImageTree) -> Collection[str]:
    sites = [f"/usr/lib/{name}/site-packages" for name in tree.names_in("/usr/lib") if name.startswith("python3")]
    records = (name for site in sites for name in tree.names_in(site) if name.endswith((".dist-info", ".egg-info")))
    return {normalize_name(name.partition("-")[0]) for name in records}


def ray_findings(summaries: Sequence[Summary], tree: ImageTree) -> list[Finding]:
    declared = [summary["ray"] for summary in summaries if "ray" in summary]
    has_steps = any(owner.startswith("step:") for summary in summaries for owner in summary["files"])
    # With no step, the plan has said already that there is no Ray.
    if not (declared or has_steps):
        return []
    installed = _installed(tree)
    if not declared or "ray" not in installed:
        return [Finding(RAY_JOBS, False, NO_RAY)]
    needed = (name for name in (*OF_EVERY_DASHBOARD, *OF_SOME_DASHBOARDS) if name in declared[-1])
    return [Finding(RAY_JOBS, False, describe_lack(name)) for name in needed if name not in installed][:1]
