"""What keeps a command from writing over a file or folder that is not its to replace."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from toolwitness.errors import UsageError


def is_read_only(path: Path) -> bool:
    """By its mode too, which binds neither root nor whoever renames another file over it."""
    return os.path.exists(path) and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def replace_file(path: Path, data: bytes) -> None:
    """In one step, so that a failed write does not cost the file that was there."""
    draft = path.with_name(f".toolwitness-{secrets.token_hex(6)}")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Of several commands that would write there, the first may. The lock ends with it."""
    from filelock import FileLock, Timeout

    final = Path(os.path.realpath(path))
    lock = final.parent / f".{final.name[:200]}.lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            cause = f"another toolwitness command is writing {path}"
            raise UsageError(cause, "Wait for it to end, or name another place.") from None
        except OSError as error:
            cause = f"cannot write {path}: {error.strerror}"
            raise UsageError(cause, "Name another place.") from error
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()  # While it is held, so that no other command has it.
