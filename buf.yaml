version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  ignore_only:
    # A reason is spelled the same in the enum, in ErrorInfo and over MCP, so it has no prefix.
    ENUM_VALUE_PREFIX: [proto/broker/v1/reason.proto]
    # Orbit gives zero a meaning, and sends one message type both ways on its stream.
    ENUM_ZERO_VALUE_SUFFIX: [proto/orbit/v1/orbit.proto]
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/orbit/v1/orbit.proto]
    RPC_REQUEST_STANDARD_NAME: [proto/orbit/v1/orbit.proto]
    RPC_RESPONSE_STANDARD_NAME: [proto/orbit/v1/orbit.proto]
breaking:
  use: [FILE]
