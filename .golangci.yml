version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    # The import order of docs/architecture.md. Each rule denies one layer to the packages below it.
    depguard:
      rules:
        handlers:
          deny: [{ pkg: latentd/internal/handlers }]
          files: ['**/internal/{console,monitor,jobs,store,metrics,catalog,table,detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        console:
          deny: [{ pkg: latentd/internal/console }]
          files: ['**/internal/{jobs,store,metrics,catalog,table,detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        jobs:
          deny: [{ pkg: latentd/internal/jobs }, { pkg: latentd/internal/monitor }]
          files: ['**/internal/{store,metrics,catalog,table,detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        store:
          deny: [{ pkg: latentd/internal/store }, { pkg: latentd/internal/metrics }]
          files: ['**/internal/{catalog,table,detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        catalog:
          deny: [{ pkg: latentd/internal/catalog }]
          files: ['**/internal/{table,detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        table:
          deny: [{ pkg: latentd/internal/table }]
          files: ['**/internal/{detector,models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        detector:
          deny: [{ pkg: latentd/internal/detector }]
          files: ['**/internal/{models,fields,dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        models:
          deny: [{ pkg: latentd/internal/models }, { pkg: latentd/internal/fields }]
          files: ['**/internal/{dataset,memory,apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        dataset:
          deny: [{ pkg: latentd/internal/dataset }, { pkg: latentd/internal/memory }]
          files: ['**/internal/{apierror,parallel,kernel,numeric,floattext,linalg,timestamp}/**', '!$test']
        kinds:
          deny: [{ pkg: latentd/internal/models/mixture }, { pkg: latentd/internal/models/hmm }, { pkg: latentd/internal/models/lagged }, { pkg: latentd/internal/models/regression }, { pkg: latentd/internal/models/neural }]
          files: ['**/internal/{handlers,jobs,store,metrics,table,detector,models/em,models/family}/**', '!**/detector/auto/**', '!$test']
        em:
          deny: [{ pkg: latentd/internal/models/em }]
          files: ['**/internal/models/family/**', '!$test']
        request-options:
          deny: [{ pkg: latentd/internal/fields, desc: the catalog parses request options }]
          files: ['**/internal/models/**', '!**/document.go', '!**/{modeltest,neuraltest}/**', '!$test']
        transport:
          deny: [{ pkg: net/http }, { pkg: database/sql }, { pkg: github.com/prometheus }]
          files: ['**/internal/{catalog,table,detector,models,dataset}/**', '!$test']
    staticcheck:
      dot-import-whitelist: [latentd/internal/models/modeltest, github.com/mmcloughlin/avo/build, github.com/mmcloughlin/avo/operand]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Test assertions and avo's instruction mnemonics read better unqualified.
      - { linters: [revive], text: dot-imports, path: '_test\.go|kernel/gen/' }
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
