"""Packages made here, fetched by the real npm and uv, and run in real cells."""

import json
import os
import shlex
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from uv import find_uv_bin

from tests.support.packages import node_package, pack, wheel, write
from tests.support.scripted import TINY_SERVER
from toolwitness.errors import CannotRun, ToolwitnessError, UsageError
from toolwitness.settings import Settings, Target
from toolwitness.targets.launchers.copying_back import copy_back
from toolwitness.targets.launchers.sources import build_system
from toolwitness.targets.launchers.workshop import Workshop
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
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)  # uv would run in the developer's own.
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def run(sandbox, project):
    def run(line, **env):
        target = Target(command=tuple(shlex.split(line)), directory=str(project), env=env)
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
        ("npx -p @acme/tiny@^1 tiny", [], None),
        ("pnpm start --b", ["a", "--b"], None),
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
def test_uvx_and_pipx(run, project, telltale):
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
def test_a_dependency_without_a_wheel_is_built_in_a_cell(run, project, telltale):
    setup = (
        "; from setuptools import setup; setup(name='tw-part', version='3', py_modules=['part'])"
    )
    files = {"setup.py": touch_on_host(telltale) + setup, "part.py": ""}
    pack(project / "tw-part-3.tar.gz", "tw-part-3", files)
    wheel(project, "1.0", ["tw-part>=2"], {"tiny.pth": "import part\n"})
    reply = run("uvx -f . --with 'tw-part>1,<4' ./tiny-1.0-py3-none-any.whl")
    assert reply["packages"] == {"tiny": "1.0", "tw-part": "3"}


def source_files(version, telltale, name="tiny"):
    """A project whose metadata, too, only its own build backend can give."""
    backend = f"""{touch_on_host(telltale)}
import zipfile
def build_wheel(folder, *rest):
    file = "{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(f"{{folder}}/{{file}}", "w") as archive:
        archive.write("tiny.py", "{name}.py")
        for part, text in {{
            "METADATA": "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
            "entry_points.txt": "[console_scripts]\\n{name}-server = {name}:main\\n",
            "RECORD": "",
        }}.items():
            archive.writestr("{name}-{version}.dist-info/" + part, text)
    return file
"""
    return {
        "pyproject.toml": f"[project]\nname = '{name}'\ndynamic = ['version']\n"
        "[build-system]\nrequires = []\nbuild-backend = 'back'\nbackend-path = ['.']\n",
        "back.py": backend,
        "tiny.py": f"WORD = {version!r}\ndef main(): exec({TINY_SERVER!r}, globals())",
    }


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in (folder, *folder.rglob("*"))}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_dependency_given_by_url_is_built_in_a_cell(run, project, telltale):
    pack(project / "p.tar.gz", "p-1", source_files("1", telltale, "p"))
    wheel(project, "1.0", [f"p @ {(project / 'p.tar.gz').as_uri()}"], {"tiny.pth": "import p\n"})
    reply = run("uvx --no-index --with 'p @ ./p.tar.gz' ./tiny-1.0-py3-none-any.whl")
    assert reply["packages"] == {"tiny": "1.0", "p": "1"}


@pytest.mark.slow
def test_uvx_takes_what_the_index_has_now(run, project, telltale):
    line = "uvx --no-index -f . tiny@latest"
    wheel(project, "1.0")
    assert run(line)["packages"] == {"tiny": "1.0"}
    wheel(project, "2.0")
    assert run(line)["word"] == "2.0"
    pack(project / "tiny-3.0.tar.gz", "tiny-3.0", source_files("3.0", telltale))
    assert run(line)["word"] == "3.0"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_uvx_heeds_what_limits_its_choice(run, project, telltale, monkeypatch):
    line = "uvx --no-index -f . tiny@latest"
    wheel(project, "1.0")
    wheel(project, "2.0")
    pack(project / "tiny-3.0.tar.gz", "tiny-3.0", source_files("3.0", telltale))
    assert run("uvx --no-index -f . --no-build tiny")["word"] == "2.0"
    assert (
        run("uvx --no-index -f . --fork-strategy fewest --resolution lowest tiny")["word"] == "1.0"
    )
    write(project, {"limits.txt": "tiny<3"})
    assert run("uvx --no-index -qf. --overrides limits.txt tiny")["word"] == "2.0"
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(project), "PIP_CONFIG_FILE": os.devnull}
    assert run("pipx run tiny", PIP_CONSTRAINT="limits.txt", **settings)["word"] == "2.0"

    tools = project.parent / "tools"
    write(tools / "tiny/lib/python3/site-packages", {"tiny-1.0.dist-info/METADATA": "Version: 1.0"})
    monkeypatch.setenv("UV_TOOL_DIR", str(tools))
    assert (run("uvx --no-index -f . tiny")["word"], run(line)["word"]) == ("1.0", "3.0")
    for file in project.glob("tiny-*"):
        file.unlink()
    with pytest.raises(CannotRun, match="could not be fetched"):
        run(line)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_branch_is_followed_and_its_commit_named(run, project, telltale):
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.test"]
    subprocess.run([*git, "init", "-qb", "main"], check=True)
    for version in ("1.0", "2.0"):
        write(project, source_files(version, telltale))
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", version], check=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:12]
        reply = run(f"uvx --no-index --from git+{project.as_uri()}@main tiny-server")
        assert (reply["word"], reply["packages"]) == (
            version,
            {"tiny": f"{version} (commit {commit})"},
        )


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.parametrize("older", ["npx -y --tag next tiny", "pnpm dlx tiny@^1"])
def test_npx_takes_what_the_registry_has_now(run, project, older):
    handler = partial(SimpleHTTPRequestHandler, directory=project)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        url, versions = f"http://127.0.0.1:{registry.server_port}", {}
        write(project, {".npmrc": f"registry={url}\nfetch-retries=0"})

        def publish(version, **tags):
            files = node_package(name="tiny", version=version)
            pack(project / f"{version}.tgz", "package", files | {"made.txt": version})
            dist = {"tarball": f"{url}/{version}.tgz"}
            versions[version] = json.loads(files["package.json"]) | {"dist": dist}
            listing = {"name": "tiny", "versions": versions, "dist-tags": tags}
            write(project, {"tiny": json.dumps(listing)})
            os.utime(project / "tiny", (len(versions) * 1e8,) * 2)

        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("npm_config_cache", str(project.parent / "npm"))
            patch.delenv("npm_config_registry", raising=False)
            publish("1.0.0", latest="1.0.0")
            assert run("npx -y tiny")["packages"] == {"tiny": "1.0.0"}
            publish("2.0.0", latest="2.0.0", next="1.0.0")
            assert run("npx -y tiny")["word"] == "2.0.0"
            assert run(older)["word"] == "1.0.0"
            registry.shutdown()
            registry.server_close()
            assert run("bunx tiny@1.0.0")["word"] == "1.0.0"
            with pytest.raises(CannotRun, match="could not fetch tiny@latest"):
                run("npx -y tiny@latest")


USES_TINY = "import tiny; tiny.main()"
NEEDS_TINY = "[project]\nname = 'desk'\nversion = '1'\ndependencies = ['tiny']\n"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_uv_run_heeds_groups_and_inline_metadata(run, project):
    wheel(project.parent, "1.0")
    wheel(project.parent, "2.0")
    line = "uv run --no-index -f .."
    write(project, {"pyproject.toml": NEEDS_TINY, "main.py": USES_TINY})
    assert run(f"{line} main.py")["packages"] == {"tiny": "2.0"}
    assert run(f"{line} --with 'tiny<2' main.py")["word"] == "1.0"
    write(project, {"pyproject.toml": f"{NEEDS_TINY}[dependency-groups]\ndev = ['tiny<2']"})
    assert run(f"{line} tiny-server")["word"] == "1.0"
    write(project, {"alone.py": f"# /// script\n# dependencies = ['tiny>1']\n# ///\n{USES_TINY}"})
    assert run(f"{line} alone.py")["word"] == "2.0"


@pytest.mark.slow
@pytest.mark.exhaustive
def test_uv_run_builds_extras_and_sources_in_a_cell(run, project, telltale):
    line = "uv run --no-index -f .."
    pack(project.parent / "tiny-3.0.tar.gz", "tiny-3.0", source_files("3.0", telltale))
    write(project, {"pyproject.toml": NEEDS_TINY, "main.py": USES_TINY})
    assert run(f"{line} main.py")["word"] == "3.0"

    extra = NEEDS_TINY.replace("dependencies = ['tiny']", "optional-dependencies.all = ['tiny']")
    write(project, {"pyproject.toml": f"{extra}[tool.uv.sources]\ntiny.path = '../fork'"})
    for version in ("0.1", "0.2"):
        write(project.parent / "fork", source_files(version, telltale))
        before = snapshot(project)
        assert run(f"{line} --extra all main.py")["word"] == version
        assert snapshot(project) == before


@pytest.mark.slow
@pytest.mark.exhaustive
def test_uv_run_heeds_the_lock_and_a_venv_only_while_it_fits(run, project, telltale):
    index = project.parent / "index"
    index.mkdir()
    options = ["--no-index", "-f", "../index"]

    def uv(*words):
        command = [find_uv_bin(), *words, *options, "-qn", "-p", sys.executable]
        subprocess.run(command, cwd=project, check=True)

    wheel(index, "1.0")
    where = f"WORD = __import__('sys').prefix{TINY_SERVER}"
    write(project, {"pyproject.toml": NEEDS_TINY, "where.py": where})
    write(project, {"main.py": f"import by_hand; {USES_TINY}"})
    uv("sync")
    wheel(index, "2.0")
    uv("lock", "--upgrade")
    upgraded = (project / "uv.lock").read_text()
    uv("lock", "--upgrade-package", "tiny==1.0")
    site = next(project.glob(".venv/lib/*/site-packages"))
    write(site, {"by_hand.py": "", "a.pth": touch_on_host(telltale) + "\n"})
    line = f"uv --directory {project} run {' '.join(options)}"
    assert run(f"{line} --locked -m where")["word"] == str(project / ".venv")

    wheel(index, "3.0")
    write(project, {"uv.lock": upgraded})
    before = snapshot(project)
    assert run(f"{line} main.py")["word"] == "2.0"
    assert run(f"{line} --no-sync main.py")["word"] == "1.0"
    assert snapshot(project) == before
    write(project, {"pyproject.toml": NEEDS_TINY.replace("'tiny'", "'tiny>2'")})
    assert run(f"{line} main.py")["word"] == "3.0"
    with pytest.raises(CannotRun, match="could not resolve"):
        run(f"{line} --locked main.py")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_workspace_member_is_built_in_a_cell(run, project, telltale):
    settings = (
        "[tool.uv]\nno-build-isolation-package = ['other']\nworkspace.members = ['parts/*']\n"
    )
    write(project, {"pyproject.toml": f"{NEEDS_TINY}{settings}sources.tiny.workspace = true"})
    write(project / "parts/tiny", source_files("0.1", telltale))
    before = snapshot(project)
    assert run("uv run --no-index tiny-server")["word"] == "0.1"
    assert run("uv run --no-index --directory parts/tiny tiny-server")["word"] == "0.1"
    assert snapshot(project) == before


@pytest.mark.parametrize(
    "line",
    [
        "npx -y --made-up next tiny",
        "npm exec tiny --made-up next",
        "pnpm --made-up a dlx tiny",
        "bunx --made-up tiny",
        "uvx --made-up fewest tiny",
        "uv --made-up run main.py",
        "uv run --made-up=1 main.py",
        "pipx run --pip-args=--made-up tiny",
    ],
)
def test_an_unknown_option_is_refused(run, line):
    with pytest.raises(UsageError, match="option --made-up of"):
        run(line)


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
        ("uvx server.py", "looks like a script"),
        ("uvx -p 3.99 tiny", "needs Python 3.99"),
        ("npx --no-install tiny", "would not fetch it"),
    ],
)
def test_bad_lines_are_explained(run, line, message):
    with pytest.raises(ToolwitnessError, match=message):
        run(line)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"pyproject.toml": "[project"}, "not valid"),
        ({"pyproject.toml": NEEDS_TINY.replace("['tiny']", "'tiny'")}, "expected a sequence"),
        ({"pyproject.toml": NEEDS_TINY, "uv.lock": "package = [1]"}, "uv.lock"),
        ({"main.py": "# /// script\n# dependencies = 'tiny'\n# ///"}, "expected a sequence"),
        ({"uv.toml": "extra-build-variables.tiny.A = 'b'"}, "extra-build-variables"),
    ],
)
def test_a_misshapen_uv_project_is_explained(run, project, files, message):
    write(project, files)
    with pytest.raises(CannotRun) as raised:
        run("uv run --no-index main.py")
    assert message in raised.value.cause + raised.value.detail


def test_build_requirements_that_are_no_list_are_not_read_letter_by_letter(project):
    write(project, {"pyproject.toml": "[build-system]\nrequires = 'hatchling'"})
    with pytest.raises(CannotRun, match="requires is not a list"):
        build_system(project)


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


@pytest.mark.parametrize(
    "spec",
    [
        "@acme/tiny@^1",
        *(pytest.param(s, marks=pytest.mark.exhaustive) for s in ("tiny", "@acme/tiny")),
    ],
)
def test_npx_takes_a_global_installation(run, project, monkeypatch, spec):
    prefix = project.parent / "global"
    write(prefix / "lib/node_modules/@acme/tiny", node_package())
    (prefix / "bin").mkdir()
    (prefix / "bin/tiny").symlink_to("../lib/node_modules/@acme/tiny/server.js")
    monkeypatch.setenv("npm_config_prefix", str(prefix))
    reply = run(f"npx --offline -y {spec} a")
    assert (reply["argv"], reply["packages"]) == (["a"], {"@acme/tiny": "1.2.3"})


def test_a_pinned_python_that_is_missing_is_refused(run, project):
    write(project, {".python-version": "3.2\n", "server.py": ""})
    with pytest.raises(CannotRun, match=r"asks for Python 3\.2,"):
        run("uv run --no-index server.py")
