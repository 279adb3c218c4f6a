- protocol: tcp
  mode: binary
  stubs:
    - responses: &all
        - is: {data: AAE=}
        - fault: CONNECTION_RESET_BY_PEER
    - responses: *all
- protocol: http
  stubs:
    - responses:
        - proxy:
            to: http://localhost:1
            predicateGenerators: [{matches: {path: true}}]
