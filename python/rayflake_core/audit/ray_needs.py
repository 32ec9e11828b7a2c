"""What Ray needs to take a job, and the words for its lack. The plan, the audit and `submit` share them."""

RAY_JOBS = "ray:jobs"
NO_RAY = 'The image has no Ray. Add "ray[default,train]" to the project\'s dependencies, and lock again.'

# What Ray's dashboard imports. Without any one of these it starts with no Jobs API and no health checks.
OF_EVERY_DASHBOARD = ("aiohttp", "aiohttp-cors", "grpcio", "opencensus", "prometheus-client", "pydantic")
OF_SOME_DASHBOARDS = ("opentelemetry-sdk", "opentelemetry-exporter-prometheus", "opentelemetry-proto")


def describe_lack(name: str, place: str = "the project's dependencies") -> str:
    return (
        f"The image's Ray can't take a job or answer KubeRay's probes: it lacks {name}, which comes with "
        f'Ray\'s extra `default`. Add "ray[default]" to {place}, and lock again.'
    )
