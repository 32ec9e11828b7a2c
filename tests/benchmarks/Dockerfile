# The peer. BASE has the stock image's native packages, and uv.
ARG BASE
FROM $BASE AS base
USER root
ARG UV_DEFAULT_INDEX
# BASE holds a pyproject.toml of its own, whose constraints uv is not to read.
ARG INSTALL="uv pip install --no-config --system --cache-dir /cache --link-mode copy --compile-bytecode \
    --no-deps --require-hashes"

FROM base AS wheels
RUN --mount=type=cache,target=/cache --mount=source=other-wheels.txt,target=/tmp/requirements.txt \
    $INSTALL --prefix /staged/usr -r /tmp/requirements.txt

# Installed in place: were they staged and copied, a cache of every stage would compress and push them twice.
FROM base
RUN --mount=type=cache,target=/cache --mount=source=big-wheels.txt,target=/tmp/requirements.txt \
    $INSTALL -r /tmp/requirements.txt
COPY --link --from=wheels /staged/ /
COPY --link train.py /workspace/
COPY --link src /workspace/src
USER 1000:100
