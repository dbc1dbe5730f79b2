# Orbit's stubs are generated separately, because they are not part of the broker's public API.
version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: example.com/broker/internal/gateway/orbit/gen
plugins:
  - local: protoc-gen-go
    out: internal/gateway/orbit/gen
    opt: paths=source_relative
  - local: protoc-gen-connect-go
    out: internal/gateway/orbit/gen
    opt: paths=source_relative
inputs:
  - directory: .
    paths: [proto/orbit]
