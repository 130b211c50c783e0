"""Packages made here, fetched by the real npm, pip and uv, and run in real cells."""

import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from uv import find_uv_bin

from tests.support.packages import node_package, pack, wheel, write
from tests.support.scripted import TINY_SERVER
from toolwitness.errors import CannotRun, ToolwitnessError
from toolwitness.launchers.npm_install import copy_back
from toolwitness.launchers.sources import build_requirements
from toolwitness.launchers.workshop import Workshop
from toolwitness.settings import Settings, Target
from toolwitness.targets.local import LocalStage
from toolwitness_policies.policy.model import Policy
from toolwitness_sandbox.backends import open_sandbox
from toolwitness_sandbox.spec import Entry


@pytest.fixture(scope="module")
def sandbox():
    sandbox = open_sandbox("native", jobs=1)
    yield sandbox
    sandbox.close()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLWITNESS_CACHE", str(tmp_path / "cache"))
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def run(sandbox, project):
    def run(line):
        target = Target(command=tuple(shlex.split(line)), directory=str(project))
        steps = []
        stage = LocalStage(target, Policy(), Settings(), sandbox, steps.append)
        link = stage.start()
        try:
            reply = link.session.call_tool("any", {}, 60).result
        finally:
            link.close()
        fetched = any(step.startswith("Fetching") for step in steps)
        return {**reply, "packages": stage.server.packages, "fetched": fetched}

    return run


@pytest.fixture(params=["pip", "uv"])
def installer(request, monkeypatch):
    uv = find_uv_bin() if request.param == "uv" else None
    which = Workshop.which
    monkeypatch.setattr(Workshop, "which", lambda w, name: uv if name == "uv" else which(w, name))


def touch_on_host(path):
    """Python that leaves a file only if it runs outside a cell."""
    return f"import os; os.path.isdir('{path.parent}') and open('{path}', 'w').close()"


@pytest.fixture
def telltale(tmp_path):
    (tmp_path / "host-only").mkdir()
    yield tmp_path / "host-only" / "ran"
    assert not list((tmp_path / "host-only").iterdir())


@pytest.mark.slow
def test_npx_fetches_once_and_runs_install_scripts_in_a_cell(run, project, telltale):
    script = f"printf built > made.txt; touch {telltale}; true"
    pack(project / "tiny.tgz", "package", node_package(scripts={"postinstall": script}))
    first = run("npx -y ./tiny.tgz --flag x")
    assert (first["word"], first["argv"]) == ("built", ["--flag", "x"])
    assert (first["packages"], first["fetched"]) == ({"@acme/tiny": "1.2.3"}, True)
    again = run("npm exec --yes --package=./tiny.tgz -- tiny y")
    assert (again["word"], again["argv"], again["fetched"]) == ("built", ["y"], False)


@pytest.mark.slow
def test_an_install_script_that_needs_the_network_is_refused(run, project):
    script = "node -e \"fetch('https://downloads.example.test/big')\""
    pack(project / "tiny.tgz", "package", node_package(scripts={"install": script}))
    with pytest.raises(CannotRun, match=r"(?s)without a network.*somewhere you trust"):
        run("npx ./tiny.tgz")
    assert not [path for path in project.parent.glob("cache/packages/*") if path.is_dir()]


def test_what_a_script_made_cannot_land_outside(tmp_path):
    modules = tmp_path / "installation" / "node_modules"
    modules.mkdir(parents=True)
    entries = [
        Entry(path=f"{modules}/out", kind="link", target=str(tmp_path)),
        Entry(path=f"{modules}/out/a"),
        Entry(path=f"{modules}/../../b"),
        Entry(path=f"{modules}/c", kind="link", target=f"{tmp_path}/c"),
        Entry(path=f"{modules}/c", content=b"c"),
    ]
    copy_back(entries, modules.parent)
    assert os.listdir(tmp_path) == ["installation"]
    assert (modules / "c").read_bytes() == b"c"


@pytest.mark.parametrize(
    ("line", "argv", "word"),
    [
        ("npx tiny a", ["a"], None),
        ("npx @acme/tiny@1.2.3", [], None),
        ("npm start -- b", ["a", "b"], None),
        ("npm --silent run dev", [], "own\n"),
    ],
)
def test_an_authors_node_project(run, project, line, argv, word):
    scripts = {"start": "tiny a", "predev": "echo own > made.txt", "dev": "node server.js"}
    write(project, node_package(name="mine", bin={}, scripts=scripts))
    write(project / "node_modules/@acme/tiny", node_package())
    (project / "node_modules/.bin").mkdir()
    (project / "node_modules/.bin/tiny").symlink_to("../@acme/tiny/server.js")
    reply = run(line)
    assert (reply["argv"], reply["word"], reply["fetched"]) == (argv, word, False)
    assert not (project / "made.txt").exists()


@pytest.mark.slow
def test_uvx_and_pipx(run, project, installer, telltale):
    wheel(project, "1.0", files={"tiny.pth": touch_on_host(telltale) + "\n"})
    wheel(project, "2.0")
    first = run("uvx --no-index -f . tiny@1.0 a")
    assert (first["word"], first["argv"], first["packages"]) == ("1.0", ["a"], {"tiny": "1.0"})
    for line in (
        "uv tool run --no-index -f . --from tiny==1.0 tiny-server",
        "pipx run --pip-args='--no-index -f .' --spec tiny==1.0 tiny-server",
    ):
        again = run(line)
        assert (again["word"], again["fetched"]) == ("1.0", False)


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["uv"], indirect=True)
def test_a_dependency_without_a_wheel_is_built_in_a_cell(run, project, installer, telltale):
    setup = (
        "; from setuptools import setup; setup(name='tw-part', version='3', py_modules=['part'])"
    )
    files = {"setup.py": touch_on_host(telltale) + setup, "part.py": ""}
    pack(project / "tw-part-3.tar.gz", "tw-part-3", files)
    wheel(project, "1.0", ["tw-part>=2"], {"tiny.pth": "import part\n"})
    reply = run("uvx -f . --with 'tw-part>1,<4' ./tiny-1.0-py3-none-any.whl")
    assert reply["packages"] == {"tiny": "1.0", "tw-part": "3"}


@pytest.mark.slow
def test_a_dependency_given_by_url_is_not_built_on_the_host(run, project, installer, telltale):
    build = "[build-system]\nrequires = []\nbuild-backend = 'back'\nbackend-path = ['.']"
    pack(project / "p.tar.gz", "p-1", {"pyproject.toml": build, "back.py": touch_on_host(telltale)})
    wheel(project, "1.0", [f"p @ {(project / 'p.tar.gz').as_uri()}"])
    with pytest.raises(CannotRun, match="could not be fetched"):
        run("uvx --no-index -f . tiny")


@pytest.mark.slow
def test_uv_run(run, project):
    wheel(project, "1.0")
    wheel(project, "2.0")
    uses_tiny = "import tiny; tiny.main()"
    lock = '[[package]]\nname = "tiny"\nversion = "1.0"\nsource = { registry = "." }'
    write(project, {"pyproject.toml": "[project]\ndependencies = ['tiny']", "uv.lock": lock})
    write(
        project, {"main.py": uses_tiny, "plain.py": f"WORD = __import__('sys').prefix{TINY_SERVER}"}
    )
    write(project, {"alone.py": f"# /// script\n# dependencies = ['tiny>1']\n# ///\n{uses_tiny}"})
    assert run(f"uv --directory {project} run --no-index -f {project} main.py")["word"] == "1.0"
    assert run("uv run --no-index -f . alone.py")["word"] == "2.0"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    assert run("uv run -m plain")["word"] == str(project / ".venv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("npx -y", "no package"),
        ("npx github:someone/server", "outside the sandbox"),
        ("npx -c 'tiny \"a'", "--call cannot be split"),
        ("pipx run --pip-args '\"' tiny", "--pip-args cannot be split"),
        ("uvx https://[x/tiny.whl", "URL is not valid"),
        ("uv -p 3.11 run", "nothing to run"),
        ("npm start", "no package.json"),
        ("uvx --with", "has no value"),
        ("uvx 'not a name'", "does not name a Python package"),
        ("uv run", "nothing to run"),
    ],
)
def test_bad_lines_are_explained(run, line, message):
    with pytest.raises(ToolwitnessError, match=message):
        run(line)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pyproject.toml": "[project]\ndependencies = 'tiny'"}, "/project/dependencies"),
        ({"pyproject.toml": "tool = 1"}, "/tool"),
        ({"pyproject.toml": "", "uv.lock": "package = [1]"}, "uv.lock .*/package/0"),
        ({"main.py": "# /// script\n# dependencies = 'tiny'\n# ///"}, "main.py .*/dependencies"),
    ],
)
def test_a_misshapen_uv_project_is_explained(run, project, files, message):
    write(project, files)
    with pytest.raises(CannotRun, match=message):
        run("uv run --no-index main.py")


def test_build_requirements_that_are_no_list_are_not_read_letter_by_letter(project):
    write(project, {"pyproject.toml": "[build-system]\nrequires = 'hatchling'"})
    with pytest.raises(CannotRun, match="requires is not a list"):
        build_requirements(project)


def test_parallel_runs_fill_the_cache_once_for_any_uid(sandbox, project):
    filled = []

    def fill(folder):
        filled.append(folder)
        (folder / "file").touch(0o600)
        time.sleep(0.1)
        return {"a": "1"}

    workshop = Workshop(sandbox, lambda text: None)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: workshop.install("a", ["key"], fill), range(4)))
    assert [installation.packages for installation in found] == [{"a": "1"}] * 4
    assert [(folder / "file").stat().st_mode & 0o777 for folder in filled] == [0o644]
