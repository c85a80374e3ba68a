version: "2"

run:
  tests: true
  allow-serial-runners: true

linters:
  default: none
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errname
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - govet
    - ineffassign
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - sqlclosecheck
    - staticcheck
    - unconvert
    - unparam
    - unused
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Imports go downward only. Tests may also use the layers above theirs.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/job
            - pkg: github.com/rowferry/rowferry/internal/engine
            - pkg: github.com/rowferry/rowferry/internal/source
            - pkg: github.com/rowferry/rowferry/internal/transform
            - pkg: github.com/rowferry/rowferry/internal/state
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        job:
          files: ["**/internal/job/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/engine
            - pkg: github.com/rowferry/rowferry/internal/source
            - pkg: github.com/rowferry/rowferry/internal/transform
            - pkg: github.com/rowferry/rowferry/internal/state
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        engine:
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/source
            - pkg: github.com/rowferry/rowferry/internal/transform
            - pkg: github.com/rowferry/rowferry/internal/state
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        source:
          files: ["**/internal/source/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/transform
            - pkg: github.com/rowferry/rowferry/internal/state
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        transform:
          files: ["**/internal/transform/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/state
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/plan
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        plan:
          files: ["**/internal/plan/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/target
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        target:
          files: ["**/internal/target/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/change
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        change:
          files: ["**/internal/change/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/run
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        run:
          files: ["**/internal/run/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/app
            - pkg: github.com/rowferry/rowferry/internal/testing
        app:
          files: ["**/internal/app/**", "!$test"]
          deny:
            - pkg: github.com/rowferry/rowferry/internal/testing
    errcheck:
      exclude-functions:
        # Rows.Err reports the same failure, and rowserrcheck insists on that.
        - (*database/sql.Rows).Close
        # Text for a person: there is nowhere left to report that it failed.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    exhaustive:
      default-signifies-exhaustive: true
    govet:
      enable:
        - nilness
        - unusedwrite
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # A deferred Close only releases. Where closing completes a write, call it in line and check it.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(.*\)$'

formatters:
  enable:
    - gofmt
    # It groups imports as goimports does, without the time that it takes to resolve them.
    - gci
  settings:
    gci:
      sections: [standard, default, prefix(github.com/rowferry/rowferry)]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
