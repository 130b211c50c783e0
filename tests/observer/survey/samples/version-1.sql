PRAGMA user_version = 1;
CREATE TABLE results (name PRIMARY KEY, fingerprint, result);
INSERT INTO results VALUES ('"notes"', 'sha256:0', '{
  "name": "notes", "status": "VIOLATES", "server": "notes", "version": "1.0", "tools": 3,
  "exercised": 2, "conforms": 5, "unmeasured": 1, "hosts": ["api.example.com"], "seconds": 2.5,
  "findings": [{"id": "list/read-only", "rule": "read-only", "severity": "high", "reason": "wrote"}],
  "bundle": "bundles/notes-8d0c2df56e", "error": "", "remedy": "", "detail": ""
}');
