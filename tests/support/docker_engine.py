"""A real Docker engine for the tests, shared by every process that asks for it.

    python -m tests.support.docker_engine COMMAND...    run a command with it

An engine that is already running is used as it is. Otherwise root starts one with no network,
which lives for as long as anybody holds the lock in `users`.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import docker

from tests.support.docker_images import ensure_base_image

ROOT = Path(__file__).parents[2]
FOLDER = Path.home() / ".cache" / "toolwitness-fixtures" / "engine"
STATE = FOLDER / "state"
OWN_HOST = f"unix://{STATE}/docker.sock"
_USUAL_SOCKET = "/var/run/docker.sock"
_START_SECONDS = 120


@contextmanager
def locked(name, mode=fcntl.LOCK_EX):
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / name).open("a") as file:
        fcntl.flock(file, mode)
        yield


@contextmanager
def engine():
    """Gives a client, and the variables that lead toolwitness to the engine and a base image."""
    with locked("users", fcntl.LOCK_SH):
        with locked("setup"):
            environment = {"DOCKER_HOST": _running_engine() or _start()}
            client = docker.from_env(timeout=600, environment=os.environ | environment)
            environment["TOOLWITNESS_BASE_IMAGE"] = ensure_base_image(client)
        with closing(client):
            yield client, environment


def _answers(host):
    if host.startswith("unix://") and not os.path.exists(host.removeprefix("unix://")):
        return False
    with suppress(docker.errors.DockerException, OSError):
        environment = {**os.environ, "DOCKER_HOST": host}
        with closing(docker.from_env(environment=environment)) as client:
            return client.ping()
    return False


def _running_engine():
    usual = os.environ.get("DOCKER_HOST") or f"unix://{_USUAL_SOCKET}"
    return next(filter(_answers, (OWN_HOST, usual)), None)


def _start():
    if os.geteuid() != 0 or not shutil.which("dockerd"):
        raise RuntimeError("No Docker engine is running, and only root with dockerd can start one.")
    log = FOLDER / "log"
    with log.open("w") as output:
        subprocess.run(
            ["setsid", "--fork", sys.executable, "-m", __spec__.name],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=True,
        )
    deadline = time.monotonic() + _START_SECONDS
    while not _answers(OWN_HOST):
        if time.monotonic() > deadline:
            raise RuntimeError(f"dockerd did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.2)
    return OWN_HOST


def _supervise():
    """Runs dockerd until its last user has gone, whichever way that user ends."""
    shutil.rmtree(STATE, ignore_errors=True)
    STATE.mkdir()
    settings = STATE / "daemon.json"
    settings.write_text("{}")
    daemon = subprocess.Popen(
        [
            *("unshare", "--net", "--mount", "dockerd", f"--config-file={settings}"),
            *(f"--host={OWN_HOST}", f"--pidfile={STATE}/pid"),
            *(f"--data-root={STATE}/data", f"--exec-root={STATE}/x"),
            *("--iptables=false", "--ip-forward=false", "--bridge=none"),
        ]
    )
    with locked("users"):
        daemon.terminate()
        daemon.wait()
        shutil.rmtree(STATE)


if __name__ == "__main__":
    if not sys.argv[1:]:
        _supervise()
    else:
        with engine() as (_, _environment):
            sys.exit(subprocess.run(sys.argv[1:], env=os.environ | _environment).returncode)
