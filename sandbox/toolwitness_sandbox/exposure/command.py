"""Tells the words of a command line that name code from those that are the server's own."""

import os
import re
import shlex

from toolwitness_sandbox.errors import ProgramNotFound
from toolwitness_sandbox.exposure import node, python
from toolwitness_sandbox.exposure.installation import Installation, interpreter_of
from toolwitness_sandbox.exposure.lookup import find_program, host_path, is_executable
from toolwitness_sandbox.exposure.places import is_too_wide
from toolwitness_sandbox.spec import Program

_CODE_SUFFIXES = (".py", ".pyz", ".sh", ".rb", ".pl", ".php", ".jar", ".dll", *node.SUFFIXES)
_SHELLS = re.compile(r"(ba|da|z)?sh")
_INTERPRETERS = re.compile(
    rf"{python.INTERPRETER.pattern}|{_SHELLS.pattern}"
    r"|node(js)?|bun|deno|tsx|ts-node|ruby|perl|php|java|dotnet"
)
_WRAPPERS = ("env", "nice", "nohup", "timeout", "stdbuf", "setsid", "exec", "xvfb-run")
_NODE_RUNNERS = ("npm", "npx", "pnpm", "yarn")
_OPTIONS_WITH_CODE = ("-r", "--require", "--import", "--loader", "-cp", "-classpath")
_OPTIONS_WITH_TEXT = ("-W", "-X", "--conditions")
_INLINE_CODE = ("-c", "-e", "--eval", "-p", "--print")


class Command:
    """`argv` gets absolute paths for its code, since a cell starts in another folder."""

    def __init__(self, program: Program, installation: Installation) -> None:
        self.argv = list(program.command)
        self.code: set[int] = set()
        """The positions that name no data."""
        self.workdir = program.workdir
        self._program = program
        self._installation = installation
        if not self.argv or not self.argv[0]:
            raise ProgramNotFound("The command is empty.", "Give the server's command after `--`.")
        self._take_program(0, _require(self.argv[0], program))
        for position, word in enumerate(self.argv):
            if position not in self.code and word.partition(":")[0].endswith(_CODE_SUFFIXES):
                self._take_script(position)

    def _take_program(self, position: int, path: str) -> None:
        self.argv[position] = path
        self.code.add(position)
        self._installation.add_program(path)
        name = os.path.basename(path)
        if name in _NODE_RUNNERS:
            self._installation.add_named("node")
        elif name in _WRAPPERS:
            self._take_wrapped(position + 1)
        elif _INTERPRETERS.fullmatch(name):
            self._take_interpreted(name, position + 1)

    def _take_wrapped(self, start: int) -> None:
        for position, word in enumerate(self.argv[start:], start):
            if "=" not in word and (path := find_program(word, self._program)):
                self._take_program(position, path)
                return

    def _take_interpreted(self, name: str, position: int) -> None:
        while position < len(self.argv):
            word, has_value = self.argv[position], position + 1 < len(self.argv)
            is_line = _SHELLS.fullmatch(name) and re.fullmatch(r"-[a-z]*c", word)
            if has_value and (is_line or word == "-m" or word in _INLINE_CODE):
                self.code.add(position + 1)
                if is_line:
                    self._take_shell_line(self.argv[position + 1])
                elif word == "-m":
                    self._take_module(self.argv[position + 1])
                if is_line or not _SHELLS.fullmatch(name):
                    return
                self.code.discard(position + 1)
            elif has_value and word in (*_OPTIONS_WITH_CODE, *_OPTIONS_WITH_TEXT):
                position += 1
                self.code.add(position)
                if word in _OPTIONS_WITH_CODE and not self._take_script(position):
                    self._start_in_project()  # A package's name is looked up from there.
            elif not word.startswith("-") and word not in ("run", "watch"):
                self._take_main(name, position)
                return
            position += 1

    def _take_main(self, interpreter: str, position: int) -> None:
        word = self.argv[position]
        if not self._take_script(position) and word.endswith(_CODE_SUFFIXES):
            raise ProgramNotFound(
                f"There is no file {host_path(word, self._program)} for {interpreter} to run.",
                "Check the path. A relative one starts from the current folder.",
            )

    def _take_script(self, position: int) -> bool:
        """Handles `--option=file` and `file:object` too."""
        word = self.argv[position]
        option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
        name, colon, member = value.partition(":")
        if os.path.exists(host_path(value, self._program)):
            name, colon, member = value, "", ""
        path = host_path(name, self._program)
        script = next(filter(os.path.isfile, (path, f"{path}.js", *_entry_points(path))), None)
        if script is None or not name:
            return False
        self._installation.add_script(script)
        self.argv[position] = option + equals + path + colon + member
        self.code.add(position)
        return True

    def _take_module(self, module: str) -> None:
        directory = self._program.directory
        if script := python.module_in(directory, module):
            self._installation.add_script(script)
            self._installation.add_folder(directory)
            self._installation.env["PYTHONPATH"] = directory

    def _take_shell_line(self, line: str) -> None:
        try:
            words = list(shlex.shlex(line, posix=True, punctuation_chars=True))
        except ValueError:
            return
        starts_command = True
        for word in words:
            path = host_path(word, self._program)
            is_script = word.endswith(_CODE_SUFFIXES) and os.path.isfile(path)
            if is_script:
                self._installation.add_script(path)
            if starts_command:
                self._installation.add_named(word)
            if not os.path.isabs(word) and (is_script or ("/" in word and is_executable(path))):
                self._start_in_project()
            starts_command = word in (";", "&&", "||", "|", "&", "(", *_WRAPPERS) or (
                starts_command and "=" in word
            )

    def _start_in_project(self) -> None:
        directory = self._program.directory
        if self.workdir is None:
            if not is_too_wide(directory):
                self._installation.add_folder(directory)
            self.workdir = directory


def _entry_points(folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in ("__main__.py", "index.js", "package.json")]


def _require(name: str, program: Program) -> str:
    path = find_program(name, program)
    if path is None:
        raise _not_found(name, program)
    if not is_executable(path):
        raise ProgramNotFound(
            f"{path} is not executable.",
            "Put its interpreter before it, as in `python server.py`, or use `chmod +x`.",
        )
    interpreter = interpreter_of(path)
    if interpreter and find_program(interpreter, program) is None:
        raise ProgramNotFound(
            f"{path} is run by {interpreter}, which was not found.",
            "Install that, or install the server again if its environment has moved.",
        )
    return path


def _not_found(name: str, program: Program) -> ProgramNotFound:
    path = host_path(name, program)
    if " " in name and find_program(name.split()[0] if name.split() else name, program):
        remedy = "Give the program and its arguments as separate words, with no quotes around all."
    elif os.path.isdir(path):
        remedy = f"{path} is a folder. Name the program in it."
    elif os.path.isfile(path):
        remedy = f"To run the file in this folder, write ./{name} or put its interpreter before it."
    elif "/" in name:
        remedy = f"There is no file {path}. A relative path starts from the current folder."
    elif find_program(f"{name}3", program):
        remedy = f"Try {name}3."
    else:
        remedy = "Install it, activate its environment, or give its path."
    return ProgramNotFound(f"The command {name} was not found.", remedy)
