version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      # Diagnostics have nowhere to report a failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    gocritic:
      disabled-checks: [ifElseChain, dupSubExpr] # cgo's own code trips the second
    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      checks: [all, -QF*] # those are refactorings, not faults
    thelper:
      test: {begin: false}
      benchmark: {begin: false}
      tb: {begin: false, name: false}
    # A folder imports only those that come before it here, as docs/architecture.md draws them.
    depguard:
      rules:
        text:
          files: ["${config-path}/internal/text/**", "!$test"]
          list-mode: lax
          deny: &tuna [{pkg: github.com/tuna-autotuner/tuna/, desc: "a folder imports only the layers below it"}]
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
        spec:
          files: ["${config-path}/internal/spec/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
        gpu:
          files: ["${config-path}/internal/gpu/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
        search:
          files: ["${config-path}/search/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/search
        manifest:
          files: ["${config-path}/internal/manifest/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
        kernels:
          files: ["${config-path}/kernels/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
        paramstore:
          files: ["${config-path}/paramstore/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/paramstore
        shapes:
          files: ["${config-path}/internal/shapes/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/python
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
        tuner:
          files: ["${config-path}/tuner/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/shutdown
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
        evaluate:
          files: ["${config-path}/internal/evaluate/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
            - github.com/tuna-autotuner/tuna/internal/evaluate
        bench:
          files: ["${config-path}/internal/bench/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
            - github.com/tuna-autotuner/tuna/internal/evaluate
            - github.com/tuna-autotuner/tuna/internal/bench
        tuning:
          files: ["${config-path}/internal/tuning/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
            - github.com/tuna-autotuner/tuna/internal/evaluate
            - github.com/tuna-autotuner/tuna/internal/bench
            - github.com/tuna-autotuner/tuna/internal/tuning
        stored:
          files: ["${config-path}/internal/stored/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
            - github.com/tuna-autotuner/tuna/internal/evaluate
            - github.com/tuna-autotuner/tuna/internal/bench
            - github.com/tuna-autotuner/tuna/internal/tuning
            - github.com/tuna-autotuner/tuna/internal/stored
        output:
          files: ["${config-path}/internal/output/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
            - github.com/tuna-autotuner/tuna/internal/gpu
            - github.com/tuna-autotuner/tuna/search
            - github.com/tuna-autotuner/tuna/internal/manifest
            - github.com/tuna-autotuner/tuna/kernels
            - github.com/tuna-autotuner/tuna/paramstore
            - github.com/tuna-autotuner/tuna/internal/shapes
            - github.com/tuna-autotuner/tuna/tuner
            - github.com/tuna-autotuner/tuna/internal/evaluate
            - github.com/tuna-autotuner/tuna/internal/bench
            - github.com/tuna-autotuner/tuna/internal/tuning
            - github.com/tuna-autotuner/tuna/internal/stored
            - github.com/tuna-autotuner/tuna/internal/output
        parammap: # all that a server imports, so it has no cgo and no store
          files: ["${config-path}/paramstore/parammap/**", "!$test"]
          list-mode: lax
          deny: *tuna
          allow:
            - github.com/tuna-autotuner/tuna/internal/text
            - github.com/tuna-autotuner/tuna/internal/spec
  exclusions:
    rules:
      # Writers check Close themselves; a deferred one ends a read.
      - linters: [errcheck]
        source: 'defer (.*\.Close\(\)|os\.RemoveAll\()'
      # Tests misspell on purpose.
      - linters: [misspell]
        path: _test\.go

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tuna-autotuner/tuna]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
