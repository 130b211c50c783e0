version: 2
failures:
  - list/read-only
effects:
  - contacts updates.example.com
tools:
  save:
    digest: sha256:00
    exercised: true
    description: Saves a note.
    effects:
      - writes in /workspace/notes  # reviewed
      - runs git
servers:
  mail:
    failures: []
    effects: []
