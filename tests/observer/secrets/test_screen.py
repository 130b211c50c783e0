import json
import shlex

import pytest

from toolwitness.errors import UsageError
from toolwitness.secrets.decoys import SecretFilter
from toolwitness.secrets.env_file import read_env_file
from toolwitness.secrets.names import asks_for_a_secret
from toolwitness.targets.selection import select_targets

RANDOM = "a8Kq2mZ7xT4bW9nL3vR6"


def entry(tmp_path, file="mcp.json", **fields):
    path = tmp_path / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"mcpServers": {"a": {"command": "x", **fields}}}))
    return select_targets(config=path)[0]


@pytest.mark.parametrize(
    "name",
    [
        "DB_PASSWORD_PROD",
        "DB_PW",
        "SECRET_KEY_BASE",
        "PGPASSWORD",
        "MYSQL_PWD",
        "STRIPE_SK",
        "apiKey2",
        "LICENSE",
        "PIN",
        "TOTP_SEED",
        "SESSION",
        "ACME",
        "DB_LOGIN",
        "ACCESS_CODE",
        "KENNWORT",
        "TOKEN_FOR_SERVER",
    ],
)
@pytest.mark.parametrize(
    "value", ["swordfish", "made-up-one", "47110", "open it please", "p@ss/1!"]
)
def test_doubt_means_a_decoy(name, value):
    secrets = SecretFilter(keep=False)
    assert value not in secrets.value(name, value)
    assert name in secrets.notices()[0]


@pytest.mark.parametrize(
    "setting",
    [
        f"MODEL={RANDOM}",
        f"BASE_URL=https://x.test/hooks/{RANDOM}",
        "BASE_URL=https://x.test/?sig=hunter2",
        "REPO_URL=https://hunter2@x.test/a.git",
        "DATABASE_URL=postgres://me:hunter2@db:5432/app",
        "DATABASE_URL=postgres://me:a/b#hunter2@db/app",
        "DATABASE_URL=jdbc:sqlserver://db;user=me;password=hunter2",
        "DSN=me:hunter2@tcp(db:3306)/app",
        "CONNECTION=host=db user=me password=hunter2",
        "CONNECTION=Server=db;User Id=me;Pwd='a;hunter2'",
        'OPTIONS={"depth": 2, "auth": {"value": "hunter2"}}',
        "EXTRA_ARGS=--verbose --password hunter2",
        "EXTRA_ARGS=-l,-a --password hunter2",
        "HEADERS=Authorization: Bearer hunter2",
        "DB_PASSWORD=/hunter2",
    ],
)
def test_a_secret_inside_a_setting_becomes_a_decoy(setting):
    passed = SecretFilter(keep=False).value(*setting.split("=", 1))
    assert "hunter2" not in passed
    assert RANDOM not in passed


@pytest.mark.parametrize(
    "setting",
    [
        *[
            "READ_ONLY=true",
            "ANYTHING=1",
            "LOG_LEVEL=debug",
            "NODE_ENV=production",
            "PORT=54321",
            "ACME=30",
            "TIMEOUT_MS=45123",
            "MAX_TOKENS=128000",
            "GITHUB_TOOLSETS=repos,issues,secret_protection",
            "ALLOWED_COMMANDS=ls,cat,python3",
            "ALLOW_COMMANDS=ls",
            "ALLOWED_FLAGS=-l,-a,--help",
            "JAVA_OPTS=-XX:+UseG1GC -Xmx2g",
            "TRANSPORT=stdio",
            "PYTHONIOENCODING=utf-8",
            "PYTHONPATH=src",
            "PYTHONWARNINGS=ignore",
            "DEFAULT_MINIMUM_TOKENS=6000",
            "MEMORY_FILE_PATH=/tmp/m.json",
            "GITLAB_READ_ONLY_MODE=true",
            "ACCESS_MODE=restricted",
            "ACME=read-only",
            "TZ=America/New_York",
            "LANG=en_US.UTF-8",
            "AWS_REGION=us-east-1",
            "AWS_PROFILE=work",
            "DB_USER=app",
            "OPENAI_MODEL=claude-3-5-sonnet-20241022",
            "ACME=db1.internal:8443",
            "ACME=10.0.0.7",
            "PGHOST=db",
            "ACME=https://api.example.com/v1?format=json",
            "REDIS_URL=redis://localhost:6379/0",
            "ACME=~/notes",
            "GOOGLE_APPLICATION_CREDENTIALS=/srv/app/key.json",
            "TOKEN_FILE=token.txt",
            "AUTH_MODE=device",
            "JIRA_PROJECT_KEY=OPS",
            "JIRA_EMAIL=me@example.com",
            "ACME=data/v2.db",
            "ACME=C:\\Users\\me",
            "EMPTY=",
            "NODE_OPTIONS=--max-old-space-size=512",
            "PATH=/usr/bin:/bin",
            "API_VERSION=2024-02-15-preview",
            "DATABASE_URL=sqlite:///data/app.db",
            "ALLOWED_HOSTS=*.example.com,localhost",
            "ACME=0.7",
            "PGDATABASE=shop",
            "MYSQL_DB=shop",
            "PGUSER=app",
            "PGSSLMODE=require",
        ],
        "USER_AGENT=Notes/1.0 (me@example.com)",
        "VAULT=/Users/me/My Notes",
        'LAUNCH_OPTIONS={"headless": true, "args": ["--no-sandbox"]}',
    ],
)
def test_settings_stay(setting):
    name, value = setting.split("=", 1)
    assert SecretFilter(keep=False).value(name, value) == value


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @upstash/context7-mcp --transport stdio",
        "npx -y -p secrets-mcp2 keyring-server serve --read-only",
        "uvx --python 3.12 --with 'mcp<2' --from 'auth0-tools[cli]==1.2' context7 --log-level INFO",
        "uv --directory /srv/app run token-counter --access-mode=restricted",
        "python3 -m my_pkg.secret_server --port 54321 -t stdio -p 8080",
        "node dist/index.js start --browser chrome --caps vision,pdf --viewport-size 1280x720",
        "npx mcp-remote https://x.test/sse --header X-Region:eu --allow-http",
        "docker run -i --rm -e API_KEY -e MODE=safe -v /a:/b:ro -p 80:80 --network host "
        "--mount type=bind,src=/a,dst=/b ghcr.io/acme/neo4j-mcp:v1.2 stdio --toolsets repos",
        "java -Xmx512m -Dspring.profiles.active=stdio -jar build/app-1.0.0-SNAPSHOT.jar",
        "docker run -i -p3000:3000 -v/a:/b image -l,-a",
        "deno run --allow-net=api.test jsr:@acme/server",
        "sh -c 'cd /srv/app && . ./setup.sh && exec node server.js --token $TOKEN | tee log'",
        "python -c 'from app import main; main(key=None)'",
        "x --local-timezone=Europe/Berlin --tools=all --user-agent 'Notes 1.0' . ~/a C:/b",
    ],
)
def test_real_command_lines_stay(line):
    assert SecretFilter(keep=False).arguments(shlex.split(line)) == shlex.split(line)


@pytest.mark.parametrize(
    "line",
    [
        "npx -y server hunter2",
        "npx -y server --frob hunter2",
        "npx -y server --frob=correct-hunter-staple",
        "x -p hunter",
        "x -phunter2",
        "x -u me:hunter",
        "x --pw hunter",
        "x --password -hunter2!",
        "docker run -i -e ACME=hunter image",
        "docker run -i --env=DB_PW=hunter image",
        "docker run -i -eACME=hunter image",
        "env ACME=hunter node server.js",
        "sh -c 'ACME=hunter node server.js'",
        "sh -c 'node server.js --password hunter'",
        "sh -c 'npx -y server --frob hunter2'",
        "java -Ddb.password=hunter -jar a.jar",
        "'npx -y server --api-key hunter'",
    ],
)
def test_doubtful_arguments_become_decoys(line):
    assert "hunter" not in " ".join(SecretFilter(keep=False).arguments(shlex.split(line)))


def test_a_decoy_keeps_the_form_that_a_server_checks():
    secrets = SecretFilter(keep=False)
    tenant = "3f2b8c1e-9d4a-4e7b-a1c5-0b6d2e8f7a93"
    assert [len(part) for part in secrets.value("TENANT_ID", tenant).split("-")] == [8, 4, 4, 4, 12]
    assert tenant not in secrets.value("TENANT_ID", tenant)
    assert secrets.value("CHAT_ID", "987654321") == "100000001"


def test_every_way_into_a_cell_is_screened(tmp_path, monkeypatch):
    monkeypatch.setenv("INHERITED", "hunter")
    (tmp_path / "vars").write_text("LISTED=hunter\nMODE=fast\n")
    line = ["run", "-i", "-e", "INHERITED", "--env-file", "vars", "image", "${INHERITED}"]
    target = entry(tmp_path, command="docker", args=line, envFile="vars", env={"ACME": "hunter"})
    assert "hunter" not in repr(target)
    assert (set(target.env), target.env["MODE"]) == (
        {"INHERITED", "LISTED", "MODE", "ACME"},
        "fast",
    )


def test_only_gemini_expands_a_name_without_braces(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_REGION", "eu")
    monkeypatch.setenv("MY_TOKEN", "hunter")
    fields = {"args": ["-c", "echo $1 $each"], "env": {"REGION": "$MY_REGION", "A": "$MY_TOKEN"}}
    target = entry(tmp_path, ".gemini/settings.json", **fields)
    assert (target.env["REGION"], target.env["A"][:3]) == ("eu", "twm")
    assert target.command[-1] == "echo $1 $each"
    assert entry(tmp_path, **fields).env["REGION"] == "$MY_REGION"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_env_files(tmp_path, encoding, end):
    lines = ["EMPTY=", 'A="one #two"', "export B = ${A} # note", "", "C='x", "y'"]
    (tmp_path / "vars").write_bytes(end.join(lines).encode(encoding))
    expected = {"EMPTY": "", "A": "one #two", "B": "${A}", "C": "x\ny"}
    assert read_env_file(tmp_path / "vars") == expected


def test_a_bad_line_is_named_and_not_quoted(tmp_path):
    (tmp_path / "vars").write_text('A=1\n\nB="hunter2\n')
    with pytest.raises(UsageError, match="vars:3") as error:
        read_env_file(tmp_path / "vars")
    assert "hunter2" not in str(error.value)


def test_a_server_is_faulted_only_for_a_field_that_is_surely_secret():
    sure = ("password", "db_password", "apiKey", "client secret", "accessToken", "cvv")
    unsure = (
        "key",
        "token",
        "page_token",
        "max_tokens",
        "secret_name",
        "session",
        "pass",
        "author",
    )
    assert [name for name in (*sure, *unsure) if asks_for_a_secret(name)] == list(sure)
