# The image that runs train in. mlagents_bench/runtimes/docker.py assembles the build context.
# The harness and the player are mounted, not copied, so changing them rebuilds nothing.
ARG BASE=debian:bookworm-slim
# Editor runs put the same stack on top of a Unity Editor image.
ARG JOB_BASE=${BASE}

FROM ${BASE} AS stack
ARG PIP_INDEX_URL
ARG MLAGENTS_BENCH_CONDA_CHANNEL
COPY . /build/
# The host's CA bundle lets downloads pass a company proxy. It stays in this stage.
ENV SSL_CERT_FILE=/build/ca.pem PIP_CERT=/build/ca.pem PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /installer \
    && /installer/bin/pip install --quiet --require-hashes --requirement /build/installer.txt \
    && /installer/bin/python /build/install_stack.py mlagents /opt/stack \
    && rm -rf /root/.cache /opt/stack/include /opt/stack/lib/python3.10/site-packages/torch/include

FROM ${JOB_BASE}
ENV PATH=/opt/stack/bin:${PATH} LANG=C.UTF-8
# Xvfb and Mesa draw for players with graphics; a Unity player loads the other X libraries.
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    xvfb libgl1 libgl1-mesa-dri libglx-mesa0 libxcursor1 libxi6 libxinerama1 libxrandr2 libxss1 libxxf86vm1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=stack /opt/stack /opt/stack
