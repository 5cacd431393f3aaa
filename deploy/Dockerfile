# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu  -t sae-monitor:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t sae-monitor:cuda .
# The images have the extra `retrieval`. To fit or interpret in one, add `--build-arg EXTRA=all`.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm
ARG EXTRA=retrieval

FROM ${PYTHON_IMAGE} AS build
# For dependencies that have no wheel on this platform.
RUN apt-get update && apt-get install -y --no-install-recommends g++ && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir "uv>=0.8,<1" && uv venv /opt/venv
ENV VIRTUAL_ENV=/opt/venv UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /src
# Dependencies first, so that a change of code does not download torch again.
COPY pyproject.toml ./

FROM build AS build-cpu
ARG EXTRA
RUN uv pip install --torch-backend cpu --requirements pyproject.toml --extra "$EXTRA"
COPY . .
RUN uv pip install --no-deps .

FROM build AS build-cuda
ARG EXTRA
# The default torch wheels bring CUDA's libraries; the host supplies only the driver.
RUN uv pip install --requirements pyproject.toml --extra "$EXTRA"
COPY . .
RUN uv pip install --no-deps .

FROM ${PYTHON_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group --home-dir /cache --no-create-home monitor \
    && install -d -o monitor -g monitor /cache /data
# Models and compiled kernels go to /cache; the index and the review database to /data.
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/cache \
    HF_HOME=/cache/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PYTHONUNBUFFERED=1 \
    SAE_MONITOR_HOME=/data \
    SAE_MONITOR_HOST=0.0.0.0
# A container holds one server, so all three use the same port.
ENV SAE_MONITOR_PORT=8000
# glibc's caches of small blocks keep freed tensors from merging, which costs a server up to 200 MiB.
ENV GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["sae-monitor"]
CMD ["worker"]

FROM runtime AS cuda
# Triton builds its launchers at run time.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists/*
COPY --from=build-cuda /opt/venv /opt/venv
# With the device named, a missing GPU is an error and not a slow worker.
# GKE mounts the driver's libraries in /usr/local/nvidia/lib64, and leaves the path to the image.
ENV SAE_MONITOR_DEVICE=cuda \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    TRITON_CACHE_DIR=/cache/triton
USER 10001:10001

# Last, so that it is the default.
FROM runtime AS cpu
COPY --from=build-cpu /opt/venv /opt/venv
USER 10001:10001
