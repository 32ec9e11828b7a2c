# The peer. BASE has the stock image's native packages, and uv.
ARG BASE
FROM $BASE
USER root
ARG UV_DEFAULT_INDEX
RUN --mount=type=cache,target=/cache \
    --mount=type=bind,source=requirements.txt,target=/tmp/requirements.txt \
    uv pip install --system --cache-dir /cache --link-mode copy --compile-bytecode \
        --no-deps --require-hashes -r /tmp/requirements.txt
COPY train.py /workspace/
USER 1000:100
