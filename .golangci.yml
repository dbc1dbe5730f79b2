version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    # Each rule lists the packages under internal/ that one layer may not import. docs/development/architecture.md
    # describes the layers.
    depguard:
      rules:
        api:
          files: ["**/internal/api/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/platform/postgres, desc: call a service instead }
        gateway:
          files: ["**/internal/gateway/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/platform/postgres, desc: call a service instead }
        runner:
          files: ["**/internal/runner/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
        admin:
          files: ["**/internal/admin/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
        settings:
          files: ["**/internal/settings/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
        session:
          files: ["**/internal/session/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
        usage:
          files: ["**/internal/usage/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
        identity:
          files: ["**/internal/identity/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
        setup:
          files: ["**/internal/setup/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
        directory:
          files: ["**/internal/directory/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
            - { pkg: example.com/broker/internal/setup, desc: a higher layer }
        access:
          files: ["**/internal/access/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
            - { pkg: example.com/broker/internal/setup, desc: a higher layer }
            - { pkg: example.com/broker/internal/directory, desc: a higher layer }
            - { pkg: example.com/broker/internal/platform/postgres, desc: this layer does no I/O }
            - { pkg: example.com/broker/internal/platform/gitlab, desc: this layer does no I/O }
        tool:
          files: ["**/internal/tool/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
            - { pkg: example.com/broker/internal/setup, desc: a higher layer }
            - { pkg: example.com/broker/internal/directory, desc: a higher layer }
            - { pkg: example.com/broker/internal/access, desc: a higher layer }
            - { pkg: example.com/broker/internal/platform/postgres, desc: this layer does no I/O }
            - { pkg: example.com/broker/internal/platform/gitlab, desc: this layer does no I/O }
        platform:
          files: ["**/internal/platform/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
            - { pkg: example.com/broker/internal/setup, desc: a higher layer }
            - { pkg: example.com/broker/internal/directory, desc: a higher layer }
            - { pkg: example.com/broker/internal/access, desc: a higher layer }
            - { pkg: example.com/broker/internal/tool, desc: a higher layer }
        errors:
          files: ["**/internal/errors/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal/server, desc: a higher layer }
            - { pkg: example.com/broker/internal/api, desc: a higher layer }
            - { pkg: example.com/broker/internal/gateway, desc: a higher layer }
            - { pkg: example.com/broker/internal/runner, desc: a higher layer }
            - { pkg: example.com/broker/internal/admin, desc: a higher layer }
            - { pkg: example.com/broker/internal/settings, desc: a higher layer }
            - { pkg: example.com/broker/internal/session, desc: a higher layer }
            - { pkg: example.com/broker/internal/usage, desc: a higher layer }
            - { pkg: example.com/broker/internal/identity, desc: a higher layer }
            - { pkg: example.com/broker/internal/setup, desc: a higher layer }
            - { pkg: example.com/broker/internal/directory, desc: a higher layer }
            - { pkg: example.com/broker/internal/access, desc: a higher layer }
            - { pkg: example.com/broker/internal/tool, desc: a higher layer }
            - { pkg: example.com/broker/internal/platform, desc: a higher layer }
        client:
          files: ["**/client/**", "**/examples/**", "!$test"]
          deny:
            - { pkg: example.com/broker/internal, desc: public code depends only on the generated API }
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 20
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable: [require-error, go-require]
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports, golines]
  settings:
    golines:
      max-len: 120
      tab-len: 2
      reformat-tags: false
    goimports:
      local-prefixes: [example.com/broker]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
