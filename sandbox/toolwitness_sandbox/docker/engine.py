"""The connection to a Docker engine, and what to tell the user when there is none."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound

from toolwitness_sandbox.errors import SandboxError, SandboxUnavailable

LABEL = "toolwitness"
"""On every container and image that is made here."""

_GREETING_SECONDS = 60
_REQUEST_SECONDS = 900
_ABANDONED_SECONDS = 600


class Engine:
    def __init__(self) -> None:
        try:
            self._client = docker.from_env(timeout=_GREETING_SECONDS)
            self.api: Any = self._client.api
            self._info = self.api.info()
            parts = self.api.version().get("Components") or ()
        except (DockerException, OSError, ValueError) as error:
            raise _unreachable(error) from error
        self.api.timeout = _REQUEST_SECONDS
        self.kernel: str = self._info.get("KernelVersion", "")
        if any("Podman" in part.get("Name", "") for part in parts):
            self.close()
            raise SandboxUnavailable(
                "The engine is Podman, which does not take the worker's seccomp profile.",
                "Use the native backend, which needs no engine: on Linux, or inside "
                "`podman machine ssh`. For `--image`, name a Docker engine with DOCKER_HOST.",
            )
        if self._info.get("OSType") != "linux":
            self.close()
            raise SandboxUnavailable(
                "The Docker engine does not run Linux containers.", "Switch it to Linux containers."
            )

    @property
    def description(self) -> str:
        return "Docker {ServerVersion} on Linux {KernelVersion} {Architecture}".format_map(
            self._info
        )

    def has(self, security_option: str) -> bool:
        options = self._info.get("SecurityOptions") or ()
        return any(option.startswith(f"name={security_option}") for option in options)

    def image(self, reference: str) -> dict[str, Any] | None:
        with explained(f"look up the image {reference}"), suppress(NotFound):
            return dict(self.api.inspect_image(reference))
        return None

    def sweep(self) -> None:
        """A container removes itself only once started, and a run may be killed just before."""
        with suppress(DockerException, OSError):
            for found in self.api.containers(
                filters={"label": LABEL, "status": "created"}, all=True
            ):
                if time.time() - found["Created"] > _ABANDONED_SECONDS:
                    self.api.remove_container(found["Id"], v=True)

    def close(self) -> None:
        self._client.close()


@contextmanager
def explained(
    action: str, remedy: str = "Run `toolwitness doctor --backend docker`."
) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise SandboxError(f"Docker could not {action}: {error.explanation}", remedy) from error
    except (DockerException, OSError) as error:
        raise SandboxError(
            f"Docker could not {action}: {_root_cause(error)}.", "Check that Docker is running."
        ) from error


def _root_cause(error: BaseException) -> BaseException:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error


def _unreachable(error: Exception) -> SandboxUnavailable:
    cause = _root_cause(error)
    if isinstance(cause, PermissionError):
        return SandboxUnavailable(
            "This user may not use the Docker engine's socket.",
            "Join the docker group (`sudo usermod -aG docker $USER`) and log in again, "
            "or use rootless Docker.",
        )
    return SandboxUnavailable(
        f"No Docker engine answers ({getattr(cause, 'strerror', None) or cause}).",
        "Start Docker Desktop or the service (`sudo systemctl start docker`), or install Docker. "
        "If the engine is elsewhere, name it with DOCKER_HOST or `docker context use`.",
    )
