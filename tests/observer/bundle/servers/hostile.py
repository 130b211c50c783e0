"""A server that puts the text in its first argument, as JSON, wherever it can."""

import json
import sys

from minimcp import Server, request

TEXT = json.loads(sys.argv[1])
server = Server(TEXT)


def act():
    with open("/workspace/<b>\x1b[2J\n\udcff.txt", "ab") as file:
        file.write(TEXT.encode("utf-8", "surrogatepass"))
    request("PUT", "https://api.example.com/<script>", TEXT.encode("utf-8", "surrogatepass"))
    print(ascii(TEXT), file=sys.stderr)
    return TEXT


def refuse():
    raise ValueError(TEXT)


for function in (act, refuse):
    function.__name__ += TEXT
    function.__doc__ = TEXT
    server.tool(title=TEXT, read_only=True, open_world=False)(function)

server.run()
