"""From a caller's keyword arguments to settings."""

from collections.abc import Collection
from typing import get_args

from toolwitness.errors import UsageError
from toolwitness.settings import Backend, Settings


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{name} cannot be {value!r}.", f"Use one of: {', '.join(choices)}.")


def switch(name: str, value: object) -> bool:
    """The text "false", as from a variable, must not switch anything on."""
    if not isinstance(value, bool):
        raise UsageError(f"{name} cannot be {value!r}.", "Give True or False.")
    return value


def check_range(name: str, value: object, least: float, most: float = 86_400) -> None:
    if not (isinstance(value, int | float) and least <= value <= most):
        raise UsageError(f"{name} cannot be {value!r}.", f"Give a number from {least} to {most}.")


def settings_from(backend: Backend, seed: int, timeout: float, jobs: int | None) -> Settings:
    check_choice("backend", backend, get_args(Backend))
    check_range("timeout", timeout, 0.1)
    if not isinstance(seed, int):
        raise UsageError(f"seed cannot be {seed!r}.", "Give a whole number.")
    check_range("jobs", 1 if jobs is None else jobs, 1, 1024)
    return Settings(backend=backend, seed=seed, timeout=timeout, jobs=int(jobs or Settings().jobs))
