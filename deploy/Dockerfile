# From the repository's root: docker build -f deploy/Dockerfile -t latentd .
ARG GO_IMAGE=docker.io/library/golang:1.27

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/latentd ./cmd/server && mkdir -p -m 700 /out/root/data

FROM scratch
# For a PostgreSQL server whose certificate is from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/root/ /
COPY --from=build /out/latentd /latentd
USER 65532:65532
# This address is beyond loopback, so the server starts only with LATENTD_API_KEYS or LATENTD_NO_AUTH=true.
ENV LATENTD_ADDR=:8080 LATENTD_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/latentd", "--health"]
ENTRYPOINT ["/latentd"]
