# Audits the fixture servers and writes reports/fixtures.html:
#
#     docker compose run --rm --build audit
services:
  audit:
    image: toolwitness-cli
    build:
      context: .
      dockerfile: sandbox/toolwitness_sandbox/docker/Dockerfile
      target: cli
      args:
        BASE_IMAGE: ${TOOLWITNESS_BASE_IMAGE:-node:22-trixie-slim}
    entrypoint: [python, -m, fixtures.report, /reports/fixtures.html]
    command: []
    environment:
      HOME: /tmp
    volumes:
      - ./reports:/reports
    # Root only opens the report as the folder's owner, then gives up its id and both capabilities.
    user: root
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID]
    security_opt:
      - no-new-privileges
      - seccomp=./sandbox/toolwitness_sandbox/docker/seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    network_mode: none
    mem_limit: 8g
    pids_limit: 4096
