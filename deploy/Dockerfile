# Run in the repository root: docker build -f deploy/Dockerfile --build-arg VERSION=v1.2.3 -t broker:latest .
FROM golang:1.27-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release=$VERSION" -o /broker ./cmd/broker

# The image runs both `broker serve` and `broker worker`. For a worker, extend it with the programs that its flows run.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/*
# With --isolation user, these accounts give the first eight jobs a passwd entry.
RUN for uid in $(seq 60800 60807); do \
        useradd --uid "$uid" --key UID_MAX=61183 --no-user-group --no-create-home --no-log-init "broker-job-$uid"; \
    done
COPY --from=build /broker /usr/local/bin/broker
ENV BROKER_LISTEN=:8080
EXPOSE 8080
USER 65532:65532
# tini reaps orphaned processes.
ENTRYPOINT ["tini", "--", "broker"]
CMD ["serve"]
