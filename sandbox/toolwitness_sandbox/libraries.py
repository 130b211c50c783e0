"""Where a native worker finds mitmproxy, whose tight pins stay out of the user's environment."""

import hashlib
import sysconfig
from importlib import metadata
from pathlib import Path

from toolwitness_sandbox.cache import cache_folder

REQUIREMENTS = Path(__file__).parent / "docker/requirements.txt"
_MITMPROXY_RELEASES = ("11", "12")


def own_folder() -> Path | None:
    """For the worker's libraries. None if this environment has a mitmproxy that will do."""
    for found in metadata.distributions(name="mitmproxy"):
        if found.version.partition(".")[0] in _MITMPROXY_RELEASES:
            return None
    digest = hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]
    return cache_folder() / "worker" / f"{sysconfig.get_config_var('SOABI')}-{digest}"
