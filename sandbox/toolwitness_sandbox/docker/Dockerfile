# Any Debian or Ubuntu image will do. One that has Python 3.11+, Node.js, npm, git and
# libseccomp already can be of any distribution.
ARG BASE_IMAGE=node:22-trixie-slim

FROM ${BASE_IMAGE} AS runtimes
USER root
RUN missing=""; \
    python3 -c "import ensurepip" 2>/dev/null || missing="python3 python3-venv"; \
    command -v npm >/dev/null || missing="$missing nodejs npm"; \
    command -v git >/dev/null || missing="$missing git"; \
    ls /usr/lib*/ /usr/lib/*/ | grep -q libseccomp.so.2 || missing="$missing libseccomp2"; \
    [ -z "$missing" ] || { apt-get update -q \
      && DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends \
        ca-certificates $missing \
      && rm -rf /var/lib/apt/lists/*; }
COPY sandbox/toolwitness_sandbox/docker/requirements.txt /.worker/requirements.txt
# A cell sees /usr but not /.worker, so uv is moved. A server's files keep their path, even in /root.
RUN python3 -m venv /.worker/venv \
    && /.worker/venv/bin/pip install --no-cache-dir uv==0.13.15 \
    && mkdir -p /usr/local/bin /root && chmod 755 /root \
    && mv /.worker/venv/bin/uv /.worker/venv/bin/uvx /usr/local/bin/ \
    && uv pip install --no-cache --system-certs --python /.worker/venv -r /.worker/requirements.txt \
    && { command -v python || ln -s "$(command -v python3)" /usr/local/bin/python; }

FROM runtimes AS worker
COPY sandbox /.worker/sandbox
# The import checks the image, and compiles what a worker loads.
RUN chmod -R a+rX /.worker/sandbox \
    && echo /.worker/sandbox >"$(echo /.worker/venv/lib/*/site-packages)/sandbox.pth" \
    && /.worker/venv/bin/python -c "import dulwich.index, dulwich.pack, \
toolwitness_sandbox.network.proxy, toolwitness_sandbox.worker.main, toolwitness_sandbox.worker.server"
USER 65533:65533
WORKDIR /
ENTRYPOINT []
CMD ["/.worker/venv/bin/python", "-I", "-X", "utf8", "-m", "toolwitness_sandbox.worker"]

# The whole command line, for Compose. Only a checkout has the files for it.
FROM runtimes AS cli
COPY . /.worker/checkout
RUN chmod -R a+rX /.worker/checkout \
    && uv pip install --no-cache --system-certs --python /.worker/venv /.worker/checkout
ENV PATH=/.worker/venv/bin:$PATH
USER 65533:65533
WORKDIR /.worker/checkout
ENTRYPOINT []
CMD ["toolwitness", "--help"]
