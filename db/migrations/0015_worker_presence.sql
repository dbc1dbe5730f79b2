-- +goose Up

-- When the workers of each service were last connected. The workers of one service can claim the same runs, so they
-- share a row unless their isolation differs.
CREATE TABLE worker_presence (
    service   text NOT NULL, -- its identity
    sandboxed boolean NOT NULL,
    polled_at timestamptz NOT NULL DEFAULT now(), -- the last request for a run
    seen_at   timestamptz NOT NULL DEFAULT now(), -- the same, or a later heartbeat of one of their jobs
    PRIMARY KEY (service, sandboxed)
);

-- Null until the first change of status.
ALTER TABLE sessions ADD COLUMN status_changed_at timestamptz;
