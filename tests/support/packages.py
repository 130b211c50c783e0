"""Small npm and Python packages, each holding a server that tells how it was started."""

import io
import json
import tarfile
import zipfile

from tests.support.scripted import TINY_SERVER

NODE_SERVER = """#!/usr/bin/env node
const fs = require("fs"), made = __dirname + "/made.txt";
const word = fs.existsSync(made) ? fs.readFileSync(made, "utf8") : null;
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id} = JSON.parse(line), result = {argv: process.argv.slice(2), word};
  if (id) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)


def pack(path, top, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{top}/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))


def node_package(**manifest):
    manifest = {"name": "@acme/tiny", "version": "1.2.3", "bin": "server.js", **manifest}
    return {"package.json": json.dumps(manifest), "server.js": NODE_SERVER}


def wheel(folder, version, needs=(), files=None):
    info = f"tiny-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n"
    files = {
        "tiny.py": f"WORD = {version!r}\ndef main(): exec({TINY_SERVER!r}, globals())",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny-server = tiny:main\n",
        **(files or {}),
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"tiny-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
