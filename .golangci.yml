version: "2"
run:
  build-tags: [interop]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    rules:
      - linters: [gocritic]
        path: _test\.go
        text: exitAfterDefer # examples end with log.Fatal, as the standard library's do
      - linters: [gocritic]
        path: verbs/ibverbs/
        text: dupSubExpr # in the pointer checks that cgo generates
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)'
formatters:
  enable: [gofmt, goimports]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
