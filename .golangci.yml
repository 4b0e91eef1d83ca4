version: "2"

run:
  build-tags: [device, large]

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
  settings:
    gocognit:
      min-complexity: 25
    misspell:
      ignore-rules: [mosquitto]
    thelper:
      tb: {name: false}
    depguard:
      # Each part may import only the parts of edged that its rule allows.
      rules:
        leaves:
          files: ['${base-path}/models/**', '${base-path}/internal/api/**', '${base-path}/internal/text/**', '${base-path}/internal/retry/**', '${base-path}/internal/wake/**', '${base-path}/internal/layout/**', '${base-path}/systemd/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
        twigs:
          files: ['${base-path}/internal/dataset/**', '${base-path}/internal/access/**', '${base-path}/internal/gallery/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/internal/api, edged/internal/text]
        infer:
          files: ['${base-path}/infer/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/infer/, edged/models, edged/internal/api, edged/internal/dataset, edged/internal/text]
        camera:
          files: ['${base-path}/camera/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/camera/wire, edged/camera/worker/ffmpeg, edged/models, edged/internal/dataset]
        watch-and-publish:
          files: ['${base-path}/internal/watch/**', '${base-path}/publish/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/publish/outbox, edged/internal/access, edged/internal/api, edged/internal/retry, edged/internal/text, edged/internal/wake]
        quantize:
          files: ['${base-path}/quantize/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/quantize/, edged/infer, edged/models, edged/internal/api, edged/internal/text]
        teach:
          files: ['${base-path}/internal/teach/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/camera$, edged/camera/wire, edged/infer$, edged/infer/litert, edged/models, edged/internal/api, edged/internal/dataset]
        users-of-the-parts:
          files: ['${base-path}/internal/daemon/**', '${base-path}/internal/batch/**', '${base-path}/internal/config/**', '${base-path}/internal/store/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/camera$, edged/camera/wire, edged/infer$, edged/models, edged/publish, edged/internal/access, edged/internal/api, edged/internal/config, edged/internal/dataset, edged/internal/gallery, edged/internal/retry, edged/internal/store, edged/internal/text, edged/internal/wake, edged/internal/watch]
        web:
          files: ['${base-path}/internal/web/**', '${base-path}/internal/workshop/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/infer$, edged/internal/access, edged/internal/api, edged/internal/daemon, edged/internal/gallery, edged/internal/store, edged/internal/workshop]
        flash:
          files: ['${base-path}/internal/flash/**', '${base-path}/packaging/**', '!$test']
          list-mode: lax
          deny: [{pkg: edged/, desc: imports run one way}]
          allow: [edged/internal/flash/, edged/infer$, edged/internal/config, edged/internal/layout, edged/internal/store, edged/internal/text, edged/systemd]
        cgo-only-in-the-worker:
          files: ['!${base-path}/camera/worker/**', '!${base-path}/cmd/edged-camera/**']
          deny:
            - {pkg: gocv.io, desc: OpenCV stays in the worker}
            - {pkg: edged/camera/worker, desc: OpenCV stays in the worker}
  exclusions:
    presets: [std-error-handling]
    rules:
      # It finds these in the code that cgo writes.
      - {path: camera/worker/, text: dupSubExpr|_cgo}
      # A benchmark's cases are closures, and no helpers.
      - {path: bench/, linters: [thelper]}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
