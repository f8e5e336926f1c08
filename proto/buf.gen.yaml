# Run "buf generate" in this folder after changing a .proto file.
# The generators run at the versions in go.mod.
version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: ..
    opt: module=github.com/atrium-gpu/atrium
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: ..
    opt: [module=github.com/atrium-gpu/atrium, simple]
