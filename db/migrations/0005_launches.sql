-- +goose Up

CREATE INDEX sessions_queued_for_ci ON sessions (id) WHERE status = 'created' AND runner = 'gitlab_ci';

-- One run in GitLab CI, from before it has a pipeline until nothing is left to do about it.
CREATE TABLE launches (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id  bigint NOT NULL REFERENCES sessions,
    run         integer NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),

    -- GitLab cannot be asked twice for the same pipeline. So each try is recorded before it is made, and keeps out the
    -- next for as long as GitLab might still carry it out.
    tries       integer NOT NULL DEFAULT 0,
    try_after   timestamptz NOT NULL DEFAULT now(),
    project_id  bigint NOT NULL DEFAULT 0,
    pipeline_id bigint NOT NULL DEFAULT 0,

    run_over    boolean NOT NULL DEFAULT false,
    due_at      timestamptz DEFAULT now(), -- null once nothing is left to do
    UNIQUE (session_id, run)
);
CREATE INDEX launches_open ON launches (due_at) WHERE due_at IS NOT NULL;
