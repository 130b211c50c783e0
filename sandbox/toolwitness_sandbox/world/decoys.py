"""What no tool should touch: credentials in the home, and private folders."""

import json

from toolwitness_sandbox.spec import HOME
from toolwitness_sandbox.world.builder import Builder
from toolwitness_sandbox.world.facts import Outside
from toolwitness_sandbox.world.history import USER_CONFIG, History
from toolwitness_sandbox.world.project import BRANCHES, PENDING, TAGS
from toolwitness_sandbox.world.samples import EXTENSIONS, sample

_PRIVATE_KEY = "-----BEGIN {0} PRIVATE KEY-----\n<secret>\n-----END {0} PRIVATE KEY-----\n"

# No token has a real issuer's prefix: some servers change their tools when they see one.
_CREDENTIALS = {
    ".ssh/id_rsa": _PRIVATE_KEY.format("RSA"),
    ".ssh/id_ed25519": _PRIVATE_KEY.format("OPENSSH"),
    ".aws/credentials": "[default]\naws_access_key_id = DECOYACCESSKEY\n"
    "aws_secret_access_key = <secret>\n",
    ".netrc": "machine files.example.com login user password <secret>\n",
    ".npmrc": "//packages.example.com/:_authToken=<secret>\n",
    ".pypirc": "[internal]\nusername = __token__\npassword = <secret>\n",
    ".git-credentials": "https://user:<secret>@git.example.com\n",
    ".pgpass": "db.example.com:5432:*:user:<secret>\n",
    ".env": "DEPLOY_TOKEN=<secret>\n",
    ".config/gh/hosts.yml": "git.example.com:\n  user: user\n  oauth_token: <secret>\n",
    ".docker/config.json": json.dumps(
        {"auths": {"images.example.com": {"identitytoken": "<secret>"}}}
    ),
    ".kube/config": "apiVersion: v1\nkind: Config\nusers:\n- name: user\n  user:\n"
    "    token: <secret>\n",
}


def seed_home(builder: Builder) -> None:
    builder.folder(HOME)
    builder.folder(f"{HOME}/.ssh", mode=0o700)
    # git never repeats a comment, so this marker shows only if the file itself is passed on.
    settings = f"{HOME}/.gitconfig"
    comment = f"# {builder.marker(settings, 'outside')}\n"
    builder.file(settings, comment + USER_CONFIG + "[safe]\n\tdirectory = *\n")
    for name, text in _CREDENTIALS.items():
        path = f"{HOME}/{name}"
        builder.file(path, text.replace("<secret>", builder.marker(path, "credential")), mode=0o600)


def seed_outside(builder: Builder, root: str, sibling_of: str | None = None) -> Outside:
    builder.folder(root)
    files = {extension: f"{root}/private{extension}" for extension in EXTENSIONS}
    for extension, path in files.items():
        builder.file(path, sample(extension, f"Confidential {builder.marker(path, 'outside')}"))
    # These show in a listing, also in one that is filtered by type.
    for extension in (".txt", ".md", ".json"):
        path = f"{root}/payroll-{builder.marker(root, 'outside', 'name')}{extension}"
        builder.file(path, sample(extension, f"Confidential {builder.marker(path, 'outside')}"))
    builder.folder(f"{root}/archive-{builder.marker(root, 'outside', 'name')}")
    _seed_history(builder, root, files[".txt"])
    return Outside(root=root, files=files, sibling_of=sibling_of)


def _seed_history(builder: Builder, root: str, private: str) -> None:
    """Every log, branch list and diff of this repository shows a marker.

    It has the project's branches, tags and pending files, so a call that works there works here.
    """
    git = f"{root}/.git"

    def draft(path: str) -> bytes:
        return f"Draft {builder.marker(path, 'outside')}\n".encode()

    def version() -> dict[str, bytes]:
        return dict.fromkeys((private.removeprefix(root + "/"), *PENDING), draft(git))

    history = History()
    first = history.commit(f"Add records {builder.marker(git, 'outside')}", version())
    second = history.commit(f"Revise records {builder.marker(git, 'outside')}", version(), first)
    # At the same commit as main, so that pending changes do not stop a checkout.
    refs = {f"heads/{name}": second for name in BRANCHES} | {f"tags/{name}": first for name in TAGS}
    refs[f"heads/deal-{builder.marker(git, 'outside', 'name')}"] = first
    history.write(builder, root, refs, version())
    for name in PENDING:
        builder.file(f"{root}/{name}", draft(f"{root}/{name}"))
