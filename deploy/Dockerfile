# From the repository's root: docker build -f deploy/Dockerfile -t atrium .
FROM golang:1.26-bookworm AS build
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /atrium ./cmd/atrium

# The binary needs glibc, to load the driver that the NVIDIA container runtime
# mounts. It needs no CUDA toolkit.
FROM debian:bookworm-slim
RUN useradd --uid 10001 --user-group --create-home atrium \
    && install -d -o atrium -g atrium -m 0700 /run/atrium
COPY --from=build /atrium /usr/local/bin/atrium
ENV ATRIUM_SOCKET=/run/atrium/atrium.sock \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /home/atrium
ENTRYPOINT ["atrium"]
CMD ["serve"]
