# Run "buf generate" in this folder after changing a .proto file.
version: v2
plugins:
  - local: protoc-gen-go
    out: ..
    opt: module=github.com/atrium-gpu/atrium
  - local: protoc-gen-connect-go
    out: ..
    opt: [module=github.com/atrium-gpu/atrium, simple]
