version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, usestdlibvars, gochecknoinits, lll]
  settings:
    lll:
      line-length: 120
      tab-width: 4
    depguard:
      rules:
        routing:
          files: ["**/routing/*.go", "!$test"]
          allow: [$gostd, github.com/twmb/franz-go/pkg/kmsg, github.com/twmb/franz-go/pkg/kerr]
        sdk:
          files: ["**/resolver/**", "!$test"]
          deny:
            - pkg: github.com/kroute/kroute/brokerlab
              desc: the SDK meets the lab in tests only
            - pkg: github.com/kroute/kroute/cli
              desc: the SDK links no CLI code
            - pkg: github.com/prometheus
              desc: the SDK links no Prometheus code
        admin:
          files: ["**/resolver/*.go", "**/resolver/admin/**", "**/resolver/internal/**", "!$test"]
          deny:
            - pkg: github.com/kroute/kroute/resolver/change
              desc: "imports point down: change, inspect, diagnose, admin"
            - pkg: github.com/kroute/kroute/resolver/inspect
              desc: "imports point down: change, inspect, diagnose, admin"
            - pkg: github.com/kroute/kroute/resolver/diagnose
              desc: "imports point down: change, inspect, diagnose, admin"
        inspect:
          files: ["**/resolver/inspect/**", "!$test"]
          deny:
            - pkg: github.com/kroute/kroute/resolver/change
              desc: "imports point down: change, inspect, diagnose, admin"
        diagnose:
          files: ["**/resolver/diagnose/**", "!$test"]
          deny:
            - pkg: github.com/kroute/kroute/resolver/change
              desc: "imports point down: change, inspect, diagnose, admin"
            - pkg: github.com/kroute/kroute/resolver/inspect
              desc: "imports point down: change, inspect, diagnose, admin"
        mechanisms:
          files: ["**/resolver/**", "!**/clientconfig/awsiam/**", "!**/clientconfig/kerberos/**", "!$test"]
          deny:
            - pkg: github.com/aws
              desc: only a program that imports clientconfig/awsiam links AWS code
            - pkg: github.com/twmb/franz-go/pkg/sasl/aws
              desc: only a program that imports clientconfig/awsiam links AWS code
            - pkg: github.com/kroute/kroute/resolver/clientconfig/awsiam
              desc: only a program that imports clientconfig/awsiam links AWS code
            - pkg: github.com/jcmturner
              desc: only a program that imports clientconfig/kerberos links Kerberos code
            - pkg: github.com/twmb/franz-go/pkg/sasl/kerberos
              desc: only a program that imports clientconfig/kerberos links Kerberos code
            - pkg: github.com/kroute/kroute/resolver/clientconfig/kerberos
              desc: only a program that imports clientconfig/kerberos links Kerberos code
        lab:
          files: ["**/brokerlab/**", "!**/brokerlab/conformance/**"]
          deny:
            - pkg: github.com/kroute/kroute/routing
              desc: the lab decides ownership by itself, so that it can catch the SDK's mistakes
            - pkg: github.com/kroute/kroute/resolver
              desc: the lab decides ownership by itself, so that it can catch the SDK's mistakes
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
