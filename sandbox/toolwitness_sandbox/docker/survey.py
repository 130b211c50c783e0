"""Run in a container, from its text: prints facts about an image as JSON."""

import json
import os
import sys


def runtimes() -> dict[str, object]:
    from packaging import tags

    folders = ("/sbin", "/usr/sbin", "/bin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin")
    return {
        "python": os.path.realpath(sys.executable),
        "version": "{}.{}".format(*sys.version_info),
        "machine": os.uname().machine,
        "tags": [str(tag) for tag in tags.sys_tags()],
        "programs": {
            entry.name: entry.path
            for folder in filter(os.path.isdir, folders)
            for entry in os.scandir(folder)
            if entry.is_file()
        },
    }


def contents(root: str) -> dict[str, object]:
    files, filled, links = [], [], {}
    for parent, folders, names in os.walk(root):
        filled += [parent[len(root) :]] if folders or names else []
        for path in (f"{parent}/{name}" for name in (*folders, *names)):
            if os.path.islink(path):
                links[path[len(root) :]] = os.readlink(path)
            elif os.path.isfile(path):
                files.append(path[len(root) :])
    return {"files": files, "filled": filled, "links": links}


if __name__ == "__main__":
    print(json.dumps(contents(sys.argv[1]) if sys.argv[1:] else runtimes()))
