import base64
import gzip
import json
from urllib.parse import quote, quote_plus

import pytest

from tests.support.audits import audit_of, claim
from toolwitness.audit.masking import mask_audit
from toolwitness.errors import CannotRun
from toolwitness.secrets.given import find_secrets, masked_names
from toolwitness.secrets.masking import mask, mask_error
from toolwitness.settings import Target
from toolwitness_sandbox.markers import make_marker

SECRET = 's3cr/et+"va lue&0123456789'
TARGET = Target(env={"API_KEY": SECRET})
RANDOM = "a8Kq2mZ7xT4bW9nL3vR6"


def b64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("target", "value"),
    [
        (Target(env={"API_KEY": "swordfish"}), "swordfish"),
        (Target(env={"PGPASSWORD": "hunter2"}), "hunter2"),
        (Target(env={"ANYTHING": RANDOM}), RANDOM),
        (Target(env={"ANYTHING": "hunter2secret"}), "hunter2secret"),
        (Target(env={"AWS_SECRET": f"/{RANDOM}/x"}), f"/{RANDOM}/x"),
        (Target(env={"PASSWORD": "--{x}9"}), "--{x}9"),
        (Target(env={"PASSWORD": "/x7Kq2mZ"}), "/x7Kq2mZ"),
        (Target(env={"DATABASE_URL": "postgres://me:p%40ss-w@db/app"}), "p@ss-w"),
        (Target(env={"HOOK": f"https://hooks.test/in/{RANDOM}"}), RANDOM),
        (Target(env={"HEADERS": '{"Authorization": "Bearer abc.def", "V": "1"}'}), "abc.def"),
        (Target(env={"CONNECTION": "Server=db;Password=open-sesame;"}), "open-sesame"),
        (Target(headers={"Authorization": "Bearer abc.def"}), "abc.def"),
        (Target(headers={"Cookie": "id=abcdef"}), "id=abcdef"),
        (Target(command=("x", "--api-key", "swordfish")), "swordfish"),
        (Target(command=("x", "--token=swordfish")), "swordfish"),
        (Target(command=("x", "--header", "X-Api-Key: swordfish")), "swordfish"),
        (Target(command=("x", RANDOM)), RANDOM),
        (Target(command=("sh", "-c", "TOKEN=swordfish x --verbose")), "swordfish"),
        (Target(command=("sh", "-c", "x --password swordfish")), "swordfish"),
        (Target(command=("x", "redis://:swordfish@db:6379")), "swordfish"),
        (Target(url="https://mcp.test/sse?profile=a&apiKey=swordfish"), "swordfish"),
    ],
)
def test_secrets_are_found_and_the_stored_target_names_them(target, value):
    secrets = find_secrets(target)
    assert value in [secret.value for secret in secrets]
    stored = mask_audit(audit_of(target=target)).target
    assert value not in repr(stored)
    assert set() < set(masked_names(stored)) <= {secret.name for secret in secrets}


def test_ordinary_values_are_not_secrets():
    env = {
        "DEBUG": "1", "PORT": "8080", "LOG_LEVEL": "info", "TZ": "America/New_York",
        "LANG": "en_US.UTF-8", "API_KEY": "dummy", "KEY_FILE": "/etc/app/key.pem",
        "MEMORY_FILE_PATH": "/workspace/memory.json", "BASE_URL": "https://api.example.com/v1",
        "MAX_TOKENS": "4096", "AUTH_MODE": "bearer", "AWS_REGION": "us-east-1", "EMPTY": "",
        "DATABASE_URL": "postgres://postgres:postgres@localhost:5432/postgres",
        "HOST": "db1.internal", "MODEL": "gpt-4o-mini", "AUTHOR": "Ada", "STORE": "data/v2.db",
        "DECOY_TOKEN": f"decoy-{make_marker(1)}", "NODE_OPTIONS": "--max-old-space-size=512",
    }  # fmt: skip
    command = (
        "npx", "-y", "@scope/server-filesystem@2025.3.28", "--no-auth", "serve", "--keys-dir",
        "keys", "--port=8080", f"/tmp/{RANDOM}/server.py", "--use-token", "--verbose",
    )  # fmt: skip
    headers = {"Accept": "application/json", "X-Version": "2022-06-28"}
    assert find_secrets(Target(command=command, env=env, headers=headers)) == []


@pytest.mark.parametrize(
    "encoded",
    [
        SECRET,
        SECRET.upper(),
        quote(SECRET, safe=""),
        quote(quote(SECRET)),
        quote_plus(SECRET),
        "".join(f"%{byte:02x}" for byte in SECRET.encode()),
        json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
        SECRET.encode().hex(),
        b64(SECRET.encode()),
        base64.urlsafe_b64encode(SECRET.encode()).decode().rstrip("="),
        b64(b64(SECRET.encode()).encode()),
        b64(gzip.compress(SECRET.encode(), mtime=0)),
    ],
)
def test_encoded_forms_are_masked(encoded):
    assert mask(f"key: {encoded} end", TARGET) == "key: __MASKED_API_KEY__ end"


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_a_secret_is_masked_at_any_offset_in_base64(user):
    masked = mask(b64(f"{user}{SECRET}!".encode()), TARGET)
    assert "__MASKED_API_KEY__" in masked
    assert len(masked.replace("__MASKED_API_KEY__", "")) < 12


def test_raw_compressed_data_is_masked_whole():
    packed = gzip.compress(SECRET.encode() * 3, mtime=0).decode("utf-8", "surrogateescape")
    assert mask(packed, TARGET) == "__MASKED_API_KEY__"


@pytest.mark.parametrize("name", ["PRIVATE_KEY", "ACCOUNT"])
@pytest.mark.parametrize("in_json", [False, True])
def test_a_private_key_is_masked_whole_and_line_by_line(name, in_json):
    lines = base64.encodebytes(bytes(range(200))).decode().splitlines()
    key = "\n".join(["-----BEGIN KEY-----", *lines, "-----END KEY-----"])
    target = Target(env={name: json.dumps({"private_key": key}) if in_json else key})
    for text in (key, json.dumps(key), f"line 2: {lines[1]}"):
        assert not any(line in mask(text, target) for line in lines)


def test_a_secret_that_was_cut_short_is_masked():
    assert mask(f"got {SECRET[:14]}... then", TARGET) == "got __MASKED_API_KEY__... then"
    assert mask(f"got {SECRET[:9]}", TARGET) == "got __MASKED_API_KEY__"
    assert mask(f"{SECRET[5:]} rest", TARGET) == "__MASKED_API_KEY__ rest"


@pytest.mark.parametrize("password", ["search", "native", "abc", "VIOLATES"])
def test_a_weak_password_does_not_mangle_the_report(password):
    found = claim("search/read-only", "VIOLATES", reason="abc research")
    audit = audit_of(found, target=Target(command=("x",), env={"PASSWORD": password}))
    masked = mask_audit(audit)
    assert masked.report == audit.report
    assert masked.target.env == {"PASSWORD": "__MASKED_PASSWORD__"}


def test_exposed_env_files_hold_secrets_too(tmp_path):
    (tmp_path / ".env").write_text(f'export TOKEN="{RANDOM}"  # mine\nMODE=fast\n')
    target = Target(command=("x",), directory=str(tmp_path), expose_credentials=True)
    assert mask(f"{RANDOM} fast", target) == "__MASKED_TOKEN__ fast"


def test_an_error_is_masked():
    error = mask_error(CannotRun("it exited", detail=f"bad key {SECRET}"), TARGET)
    assert str(error) == "it exited\nbad key __MASKED_API_KEY__"
