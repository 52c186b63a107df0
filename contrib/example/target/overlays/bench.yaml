schema_version: 1

deployment:
  name: bench
  mode: board
  build_profile: vanilla
  runtime:
    transport: ssh
