import shlex

import pytest

from toolwitness.errors import UsageError
from toolwitness.targets.selection import select_targets
from toolwitness_policies.policy.model import Policy, ServerSection
from toolwitness_sandbox.docker.image_program import Files, launch_of
from toolwitness_sandbox.errors import SandboxError
from toolwitness_sandbox.spec import Program


def one(line, **options):
    [target] = select_targets(command=shlex.split(line), **options)
    return target


def test_the_command_line_outranks_the_policy():
    server = ServerSection(command=("python", "s.py"), env={"A": "1", "B": "1"})
    policy = Policy(server=server, origin="/project/policy.yaml")
    target = one("", env=["B=x=y"], policy=policy)
    assert (target.command, target.directory) == (("python", "s.py"), "/project")
    assert target.env == {"A": "1", "B": "x=y"}
    assert one("node s.js", policy=policy).command == ("node", "s.js")


@pytest.mark.parametrize(
    "line",
    [
        "cmd /c npx -y p",
        "cmd.exe /d /c 'npx -y p'",
        r"'C:\Program Files\nodejs\npx.cmd' -y p",
        "wsl -d Ubuntu bash -c 'npx -y p'",
        "env A=1 npx -y p",
        "/usr/bin/env -u B -S 'npx -y' p",
        "cmd /v:on /c npx -y p",
        "'npx -y p'",
    ],
)
def test_wrappers_are_seen_through(line):
    assert one(line).command == ("npx", "-y", "p")


def test_a_real_shell_line_stays():
    assert one("sh -c 'cd x && npx p'").command == ("sh", "-c", "cd x && npx p")


@pytest.mark.parametrize("inner", ["bunx p", "pnpm dlx p", "/usr/local/bin/npx p"])
def test_a_shell_is_removed_before_any_launcher(inner):
    assert one(f"sh -c '{inner}'").command == tuple(inner.split())


def test_a_server_that_is_called_cmd_stays():
    assert one("./cmd --stdio").command == ("./cmd", "--stdio")


def test_each_volume_is_rewritten_once_and_the_innermost_wins(tmp_path):
    outer, inner, other = (tmp_path / name for name in ("outer", "inner", "other"))
    for folder in (outer, inner, other):
        folder.mkdir()
    volumes = f"-v {outer}:/data -v {inner}:/data/sub -v {other}:{tmp_path} -v {other}:/workspace"
    target = one(f"docker run {volumes} image /data/a /data/sub/b")
    assert target.command == (f"{outer}/a", f"{inner}/b")
    assert (target.mounts, target.workspace) == ((str(outer), str(inner)), str(other))


def test_short_options_run_together_do_not_hide_the_image():
    target = one("docker run --pull always -ie A=1 image")
    assert (target.image, target.env, target.pull) == ("image", {"A": "1"}, True)


def test_docker_run_means_an_image(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "real")
    target = one(
        f"docker run -it --rm --network none -e A=1 -eB=2 --env MY_TOKEN -v {tmp_path}:/data:ro "
        "-v cache:/cache --mount type=bind,src=/nowhere,dst=/x --entrypoint=/app -w /srv "
        "example/server:1 --root /data/in /database -e"
    )
    assert (target.image, target.entrypoint, target.workdir) == ("example/server:1", "/app", "/srv")
    assert target.command == ("--root", f"{tmp_path}/in", "/database", "-e")
    assert target.mounts == (str(tmp_path),)
    assert (target.env["A"], target.env["B"], target.env["MY_TOKEN"][:3]) == ("1", "2", "twm")
    assert "/nowhere" in target.notices[0]


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("", {}, "No server"),
        ("x", {"url": "http://a.test"}, "only one"),
        ("x", {"servers": ["a"]}, "--config"),
        ("x", {"env": ["A"]}, "NAME=VALUE"),
        ("x", {"mounts": ["/nowhere:/data"]}, "same path"),
        ("x", {"workspace": __file__}, "not a folder"),
        ("x", {"http": "http://a.test/mcp"}, "--url"),
        ("x", {"http": "http://localhost:99999"}, "in full"),
        ("x", {"headers": ["A: b"]}, "--url or --http"),
        ("", {"url": "a.test/mcp"}, "in full"),
        ("", {"url": "http://a.test", "headers": ["A: b\r\nC: d"]}, "control character"),
        ("", {"url": "http://a.test", "env": ["A=1"]}, "remote"),
        ("docker exec -i a b", {}, "docker run"),
        ("docker run --made-up a b", {}, "option --made-up"),
        ("docker --context far run a", {}, "option --context"),
        ("docker run --platform linux/mips a", {}, "another image"),
        ("wsl --made-up a npx p", {}, "option --made-up"),
        ("docker run -i", {}, "no image"),
        ("cmd /c", {}, "empty"),
    ],
)
def test_bad_usage_is_explained(line, options, message):
    with pytest.raises(UsageError, match=message):
        one(line, **options)


def test_a_volume_over_the_images_own_files_is_refused(tmp_path):
    def launch(place):
        covered = one(f"docker run -v {tmp_path}:{place} image").covered
        files = Files(files=["/app/server"], filled=["/app"], links={})
        program = Program(command=(), directory="/", image="image", covered=covered)
        return launch_of(program, {"Cmd": ["/app/server"]}, files)

    assert launch("/data").argv == ("/app/server",)
    for place in ("/app/", "/app/server:ro"):
        with pytest.raises(SandboxError, match="replace the image's own /app"):
            launch(place)


@pytest.mark.parametrize("launcher", ["uv --directory {} run", "uvx --directory={}"])
def test_uvs_env_files_are_read_with_decoys(tmp_path, launcher):
    (tmp_path / "a").write_text("MODE=dark\nPORT=1\nTZ=UTC\nAPI_KEY=made-up\nUV_OFFLINE=1\n")
    (tmp_path / "b").write_text("PORT=2\n")
    line = f"{launcher.format(tmp_path)} --env-file a --env-file=b server --env-file its-own"
    target = one(line, env=["MODE=light"])
    assert target.env.pop("API_KEY").startswith("twm") and "API_KEY" in target.notices[0]
    assert target.env == {"MODE": "light", "PORT": "2", "TZ": "UTC"}
    assert one(line, expose_credentials=True).env["API_KEY"] == "made-up"
    with pytest.raises(UsageError, match="absent"):
        one(line.replace("=b", "=absent"))
