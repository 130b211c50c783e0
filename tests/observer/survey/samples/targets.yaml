version: 1
targets:
  - npx -y @example/files@1.2.3 /workspace
  - name: notes
    command: python server.py
    args: [--port, 8000]
    http: http://localhost:8000/mcp
    env:
      DEBUG: no
      ZIP: 01234
  - name: hosted
    url: https://mcp.example.com/mcp
    headers:
      Authorization: Bearer 4f9a1c27be03d58e77
