# The image that runs train in, one for each stack. mlagents_bench/runtimes/recipe.py assembles the build context.
# The harness and the player are mounted, not copied, so changing them rebuilds nothing.
ARG BASE=debian:bookworm-slim
# Editor runs put the same stack on top of a Unity Editor image.
ARG JOB_BASE=${BASE}

FROM ${BASE} AS stack
ARG STACK
ARG PIP_INDEX_URL
ARG MLAGENTS_BENCH_CONDA_CHANNEL
COPY . /build/
RUN sh /build/install-stack "${STACK}"

FROM ${JOB_BASE}
ENV PATH=/opt/stack/bin:${PATH} LANG=C.UTF-8
COPY install-system /opt/
RUN sh /opt/install-system
COPY --from=stack /opt/stack /opt/stack
