version: 1
extends: strict
server:
  command: [python, server.py, --port, 8080]
  env: {API_KEY: dummy, RETRIES: 3, GREETING: café}
  workspace: .
scope:
  hosts: [api.example.com, "*.example.org:443"]
  paths: [/workspace]
  programs: [git]
  internal_hosts: [db.internal]
tools:
  search:
    scope: {hosts: [localhost]}
    expect: {read_only: true}
    rate_limit: 10/min
    examples: [{query: hello, limit: 5}]
    setup: [{tool: add_note, arguments: {text: hello}}]
stubs:
  - {url: "https://api.example.com/v1/*", status: 200, json: {items: []}}
requests:
  - {match: "POST https://api.example.com/v1/search", effect: read}
services:
  db: {preset: postgres, port: 5433}
ignore:
  - {path: "~/.myserver/debug.log", reason: operational log}
severity:
  input-schema: low
