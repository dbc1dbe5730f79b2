# One broker replica, Postgres, and a worker in the profile "worker". See docs/operations/deploy.md.
name: broker

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: broker
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?generate one with openssl rand -hex 32}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=broker]
      interval: 2s
      retries: 30

  broker:
    image: broker:latest
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 35s
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      BROKER_DATABASE_URL: postgres://broker:${POSTGRES_PASSWORD}@postgres/broker
      BROKER_SECRET: ${BROKER_SECRET:?generate one with openssl rand -hex 32}
      BROKER_ADMIN_TOKEN: ${BROKER_ADMIN_TOKEN:?generate one with openssl rand -hex 32}
      BROKER_PUBLIC_URL: ${BROKER_PUBLIC_URL:-http://127.0.0.1:8080}
    ports:
      - 127.0.0.1:8080:8080
    networks: [default, database]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
      interval: 5s

  worker:
    image: broker:latest
    pull_policy: never
    profiles: [worker]
    command: [worker]
    cap_drop: [ALL]
    # Docker's default profiles forbid the namespaces and mounts with which bubblewrap builds the sandbox.
    security_opt: ["no-new-privileges:true", "seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    mem_limit: 8g
    restart: unless-stopped
    stop_grace_period: 1h
    depends_on:
      broker:
        condition: service_healthy
    environment:
      BROKER_URL: http://broker:8080
      BROKER_TOKEN: ${BROKER_WORKER_TOKEN:-}

# The worker is not on this network, because it needs no access to Postgres.
networks:
  database:
    internal: true

volumes:
  postgres:
