"""Python imports this as it starts. Any version must be able to, so it has no annotations."""

import os
import sys

_ARCHIVE = os.path.dirname(__file__)

try:
    if sys.version_info >= (3, 11):  # noqa: UP036
        __import__("_toolwitness.channel").channel.load(_ARCHIVE)
except Exception:
    pass  # The observer gets no answer, and says so.
sys.path[:] = [entry for entry in sys.path if entry != _ARCHIVE]

# Make way for the one that Python would have found.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if "sitecustomize" not in str(_error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
