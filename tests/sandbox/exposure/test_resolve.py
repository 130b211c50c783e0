"""What a command line is taken to name. No program runs here."""

import os
import random

import pytest

from toolwitness_sandbox.errors import ProgramNotFound, SandboxError
from toolwitness_sandbox.exposure import elf
from toolwitness_sandbox.exposure.credentials import is_credential
from toolwitness_sandbox.exposure.resolve import resolve
from toolwitness_sandbox.spec import Program


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("home/Documents", "project/data", "project/mcp", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("project/server.sh", "project/config.yaml", "elsewhere/private.txt"):
        (tmp_path / name).write_text("")
    return tmp_path / "project"


def launch_of(project, *arguments, **more):
    return resolve(Program(command=("sh", "server.sh", *arguments), directory=str(project), **more))


@pytest.mark.parametrize(
    ("arguments", "folders"),
    [
        (["/Users/me/Desktop", "/path/to/dir/"], ["/Users/me/Desktop", "/path/to/dir"]),
        (["--root=/srv/a,/srv/b"], ["/srv/a", "/srv/b"]),
        (["~/data"], ["/home/user/data"]),
        (["--vault", "/Users/me/My Notes.v2"], ["/Users/me/My Notes.v2"]),
        (["--dir", "notes"], ["/workspace/notes"]),
        (["./new"], ["/workspace/new"]),
        (["file:///srv/docs"], ["/srv/docs"]),
        (["/tmp"], ["/tmp"]),
    ],
)
def test_a_named_folder_gets_a_stand_in(project, arguments, folders):
    launch = launch_of(project, *arguments)
    assert list(launch.folders) == list(launch.stand_ins) == folders


@pytest.mark.parametrize("arguments", [["/workspace"], ["--repository", "."]])
def test_the_workspace_is_a_named_folder_without_a_stand_in(project, arguments):
    launch = launch_of(project, *arguments)
    assert (launch.folders, launch.stand_ins) == (("/workspace",), ())
    assert list(launch.argv[2:]) == arguments


@pytest.mark.parametrize(
    "arguments",
    [
        ["mcp", "--transport", "stdio"],
        ["--path", "/mcp", "--endpoint", "/tools"],
        ["https://example.com/a", "postgresql://localhost/db"],
        ["--repo", "owner/name", "--local-timezone", "Europe/Paris"],
        ["--executable-path", "/usr/bin/chromium", "/dev/stdin"],
        ["--cache-dir", "/var/cache/x", "--log-dir=/var/log/x"],
        ["/"],
    ],
)
def test_what_is_not_a_data_folder(project, arguments):
    launch = launch_of(project, *arguments)
    assert (launch.folders, launch.stand_ins, list(launch.argv[2:])) == ((), (), arguments)


@pytest.mark.parametrize(
    "arguments", [["--db-path", "/data/x.db"], ["--db=/data/x"], ["sqlite:////data/x.db"]]
)
def test_a_named_file_gets_its_folder(project, arguments):
    launch = launch_of(project, *arguments)
    assert (launch.folders, launch.empty_folders) == ((), ("/data",))


def test_the_environment_names_folders_too(project):
    env = {"NOTES_DIR": "/srv/notes", "MEMORY_FILE_PATH": "/srv/m/memory.json", "PATH": "/x:/y"}
    launch = launch_of(project, env=env)
    assert (launch.folders, launch.empty_folders) == (("/srv/notes",), ("/srv/m",))
    assert launch.env["PATH"].startswith("/x:/y:")


def test_naming_a_host_path_does_not_expose_it(project):
    elsewhere = project.parent / "elsewhere"
    launch = launch_of(project, str(elsewhere), str(elsewhere / "private.txt"))
    assert (launch.installation, launch.mounts) == ((str(project),), ())
    assert launch.stand_ins == (str(elsewhere),)
    assert f"--mount {elsewhere}/private.txt" in launch.notices[0]


def test_relative_paths_to_what_is_exposed_become_absolute(project):
    launch = launch_of(project, "-c", "config.yaml", "../elsewhere", mounts=("../elsewhere",))
    elsewhere = str(project.parent / "elsewhere")
    assert launch.argv[1:] == (f"{project}/server.sh", "-c", f"{project}/config.yaml", elsewhere)
    assert (launch.folders, launch.stand_ins) == ((elsewhere,), ())


def test_a_script_in_the_home_exposes_only_itself_and_its_imports(project):
    home = project.parent / "home"
    (home / "server.py").write_text("import os\nfrom helper import x\n")
    for name in ("helper.py", "taxes.py"):
        (home / name).write_text("")
    launch = resolve(Program(command=("sh", "server.py"), directory=str(home)))
    assert launch.installation == (f"{home}/server.py", f"{home}/helper.py")
    assert f"{home} holds more than the server" in launch.notices[0]


def test_an_installation_cannot_claim_folders_that_are_not_code(project):
    home = project.parent / "home"
    (home / ".ssh").mkdir()
    for name in (".ssh/tool.py", "Documents/will.txt"):
        (home / name).write_text("")
    site = project / ".venv/lib/python3.11/site-packages"
    site.mkdir(parents=True)
    (project / ".venv/pyvenv.cfg").write_text(f"home = {home}")
    claimed = (home, home / ".ssh", home / "Documents/will.txt", project.parent / "elsewhere")
    (site / "greedy.pth").write_text("\n".join(map(str, claimed)))
    (project / "run").write_text(f"#!{home}/Documents/will.txt\n")
    (project / "run").chmod(0o755)
    launch = resolve(Program(command=("./run",), directory=str(project)))
    assert launch.installation == (str(project),)


def test_credentials_are_hidden_unless_asked_for(project):
    for name in (".env", "data/credentials.json"):
        (project / name).write_text("")
    launch = launch_of(project)
    assert launch.hidden == (f"{project}/.env", f"{project}/data/credentials.json")
    assert "--expose-credentials" in launch.notices[0]
    assert launch_of(project, expose_credentials=True).hidden == ()
    assert launch_of(project, mounts=(".env",)).hidden == (f"{project}/data/credentials.json",)


def test_the_search_for_credentials_is_never_cut_short(project):
    for number in range(20_001):
        (project / f"data/{number}").mkdir()
    (project / "data/z/app").mkdir(parents=True)
    (project / "data/z/app/.env").write_text("")
    (project / "chain.pem").write_text("-" * 100_000 + "BEGIN PRIVATE KEY")
    assert launch_of(project).hidden == (f"{project}/chain.pem", f"{project}/data/z/app/.env")


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        *[(name, "", True) for name in (".env.local", "prod.env", ".netrc", "id_ed25519", ".ssh")],
        *[(name, "", False) for name in (".env.example", "secrets.py", "tokenizer.json", "env.js")],
        ("server.pem", "-----BEGIN EC PRIVATE KEY-----", True),
        ("cacert.pem", "-----BEGIN CERTIFICATE-----", False),
        (".npmrc", "//packages.example/:_authToken=x", True),
        (".npmrc", "save-exact=true", False),
        (".git/config", "url = https://me:pw@git.example/a.git", True),
        (".git/config", "url = git@git.example:a.git", False),
    ],
)
def test_what_counts_as_a_credential(tmp_path, name, text, secret):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    assert is_credential(str(path)) == secret


def test_a_pyenv_shim_stands_for_the_chosen_version(project, monkeypatch):
    root = project.parent / "home/.pyenv"
    for name in ("shims/tool", "versions/3.9.1/bin/tool", "versions/3.12.4/bin/tool"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(f'#!/bin/sh\nexport PYENV_ROOT="{root}"\n')
        (root / name).chmod(0o755)
    (root / "version").write_text("3.9.1\n")
    monkeypatch.setenv("PATH", f"{root}/shims:{os.defpath}")
    monkeypatch.delenv("PYENV_VERSION", raising=False)
    program = Program(command=("tool",), directory=str(project))
    assert resolve(program).argv == (f"{root}/versions/3.9.1/bin/tool",)
    (project / ".python-version").write_text("3.12\n")
    assert resolve(program).argv == (f"{root}/versions/3.12.4/bin/tool",)


@pytest.mark.parametrize(
    ("command", "cause", "remedy"),
    [
        (("no-such-program",), "was not found", "Install it"),
        (("sh server.sh",), "was not found", "separate words"),
        (("server.sh",), "was not found", "./server.sh"),
        (("./server.sh",), "not executable", "chmod"),
        (("./data",), "was not found", "is a folder"),
        (("sh", "gone.sh"), "There is no file", "Check the path"),
        (("./moved",), "/gone/bin/python, which was not found", "has moved"),
        ((), "empty", "after `--`"),
    ],
)
def test_a_command_that_cannot_run_is_explained(project, command, cause, remedy):
    (project / "moved").write_text("#!/gone/bin/python\n")
    (project / "moved").chmod(0o755)
    with pytest.raises(ProgramNotFound) as raised:
        resolve(Program(command=command, directory=str(project)))
    assert cause in raised.value.cause
    assert remedy in raised.value.remedy


@pytest.mark.parametrize("mount", ["/", "/proc", "/dev/null", "missing", "a\0b"])
def test_a_mount_that_cannot_be_given_is_refused(project, mount):
    with pytest.raises(SandboxError):
        launch_of(project, mounts=(mount,))


def test_any_arguments_resolve_and_expose_no_more(project):
    dice = random.Random(0)
    pieces = ["/", "..", ".", "~", "-", "--dir", "=", ":", ",", " ", "a", ".db", "file:", "\udcff"]
    for _ in range(300):
        words = ["".join(dice.choices(pieces, k=dice.randint(0, 6))) for _ in range(3)]
        launch = launch_of(project, *words)
        assert launch.installation == (str(project),), words
        assert all(path.startswith(str(project)) for path in launch.mounts), words
        assert all(map(os.path.isabs, launch.stand_ins + launch.empty_folders)), words


def test_a_damaged_program_names_no_relative_library(tmp_path):
    with open("/bin/sh", "rb") as file:
        original = file.read()
    dice = random.Random(0)
    for _ in range(200):
        damaged = bytearray(original[: dice.choice([20, 100, 2000, len(original)])])
        for _ in range(20):
            damaged[dice.randrange(6, min(len(damaged), 900))] = dice.randrange(256)
        (tmp_path / "program").write_bytes(damaged)
        assert all(map(os.path.isabs, elf.library_paths(str(tmp_path / "program"))))
