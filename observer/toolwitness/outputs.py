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


def check_writable(path: Path) -> None:
    """Raises UsageError now if `replace_file` would fail, or would overrule a read-only mode."""
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    if os.path.isdir(path) or is_read_only(path):
        raise _unwritable(path, "it is a folder" if os.path.isdir(path) else "it is read-only")
    folder = next(filter(os.path.exists, Path(os.path.realpath(path)).parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise _unwritable(path, f"{folder} is not a folder that you may write")


def replace_file(path: Path, data: bytes) -> None:
    """In one step, so that a failed write does not cost the file that was there."""
    draft = path.with_name(f".toolwitness-{secrets.token_hex(6)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _unwritable(path: Path, why: str | None) -> UsageError:
    return UsageError(f"{path} cannot be written: {why}.", "Mend that, or name another place.")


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
            raise _unwritable(path, error.strerror) from error
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()  # While it is held, so that no other command has it.
