version: "2"
sql:
  - engine: postgresql
    schema: db/migrations
    queries: db/queries
    gen:
      go:
        package: store
        out: internal/platform/postgres/store
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        query_parameter_limit: 2
        initialisms: [id, rpc, mcp, url]
        rename: { runner_gitlab_ci: RunnerGitLabCI }
        overrides:
          - db_type: timestamptz
            go_type: time.Time
          - db_type: timestamptz
            nullable: true
            go_type: { import: time, type: Time, pointer: true }
          - db_type: uuid
            go_type: { import: uuid, type: UUID }
          - column: sessions.artifacts
            go_type: { type: Artifact, slice: true }
          - column: changed.artifacts
            go_type: { type: Artifact, slice: true }
