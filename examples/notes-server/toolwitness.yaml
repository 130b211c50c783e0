scope:
  hosts: [dictionary.example]
stubs:
  - url: https://dictionary.example/define*
    json: {meaning: one who sees an event}
