# Agreed with the security team.
version: 1
failures:
  - get/read-only
  - id: list/read-only
    reason: It prunes old files.
    link: https://example.com/12
  - sum/idempotent  # until the next release
  - tools.cursor-invalid
tools:
  get:
    digest: sha256:00
    exercised: true
    description: Does get.
servers:
  mail:
    failures:
      - send/closed-world
