-- +goose Up

CREATE TYPE status AS ENUM (
    'created', 'running', 'paused', 'finished', 'failed', 'stopped',
    'input_required', 'plan_approval_required', 'tool_call_approval_required', 'idle'
);
CREATE TYPE runner AS ENUM ('worker', 'gitlab_ci', 'caller');
CREATE TYPE source AS ENUM ('rpc', 'mcp');
CREATE TYPE end_reason AS ENUM (
    'none', 'completed', 'canceled', 'job_failed', 'timed_out',
    'not_claimed', 'heartbeat_lost', 'not_answered', 'access_lost', 'launch_failed'
);

-- Names are copied at the start, and nothing refers to the directory: a session outlives what is pruned from it.
CREATE TABLE sessions (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    status           status NOT NULL,
    group_id         bigint NOT NULL, -- the top-level group
    project_id       bigint NOT NULL,
    project_path     text NOT NULL,
    consumer_id      bigint NOT NULL,
    flow_id          bigint NOT NULL,
    flow_name        text NOT NULL,
    flow_version     text NOT NULL,
    runner           runner NOT NULL,
    owner_id         bigint NOT NULL,
    owner_username   text NOT NULL,
    account_id       bigint NOT NULL,
    account_username text NOT NULL,
    started_by       text NOT NULL, -- a service, or empty
    source           source NOT NULL,
    request_id       text NOT NULL,
    goal             text NOT NULL,

    message          text NOT NULL DEFAULT '',
    artifacts        jsonb NOT NULL DEFAULT '[]',
    pending_id       bigint NOT NULL DEFAULT 0, -- the open question in exchanges
    pending_tool     text NOT NULL DEFAULT '',  -- these two count only in tool_call_approval_required
    pending_arguments text NOT NULL DEFAULT '',
    answers          integer NOT NULL DEFAULT 0, -- those that queued a run, so also the number of the latest run
    job_url          text NOT NULL DEFAULT '',
    end_reason       end_reason NOT NULL DEFAULT 'none',

    -- The latest run's token. It is good only while the session is running, or its run waits for a tool's approval.
    token_id         text NOT NULL,
    token_level      integer NOT NULL,
    token_expires_at timestamptz NOT NULL,

    created_at       timestamptz NOT NULL DEFAULT now(),
    updated_at       timestamptz NOT NULL DEFAULT now(), -- the last change that a reader can see
    touched_at       timestamptz NOT NULL DEFAULT now(), -- the same, or a later heartbeat
    ended_at         timestamptz
);
CREATE UNIQUE INDEX sessions_by_request ON sessions (owner_id, started_by, request_id) WHERE request_id <> '';
CREATE INDEX sessions_by_owner ON sessions (owner_id, id);
CREATE INDEX sessions_by_project ON sessions (project_id, id);
CREATE INDEX sessions_by_service ON sessions (started_by, id) WHERE started_by <> '';

-- Claims and sweeps read only these, so their cost does not grow with the sessions that have ended.
CREATE INDEX sessions_queued ON sessions (touched_at) WHERE status = 'created';
CREATE INDEX sessions_beating ON sessions (touched_at)
    WHERE status IN ('running', 'tool_call_approval_required') AND runner <> 'caller';
CREATE INDEX sessions_expiring ON sessions (token_expires_at) WHERE status IN ('running', 'tool_call_approval_required');
CREATE INDEX sessions_waiting ON sessions (touched_at) WHERE pending_id <> 0;

-- How many of a person's sessions have not ended. Each start writes the limit beside the count, and the constraint
-- holds it however many replicas race.
CREATE TABLE session_counts (
    owner_id bigint PRIMARY KEY,
    active   integer NOT NULL,
    allowed  integer NOT NULL,
    CONSTRAINT within_session_limit CHECK (active <= allowed)
) WITH (fillfactor = 50);

-- A question that ended a run, or a tool call that needs approval; and its answer.
CREATE TABLE exchanges (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id bigint NOT NULL REFERENCES sessions,
    token_id   text NOT NULL, -- the run that asked
    status     status NOT NULL,
    question   text NOT NULL,
    tool       text NOT NULL, -- if set, question holds the call's arguments
    answered   boolean NOT NULL DEFAULT false,
    approved   boolean NOT NULL DEFAULT false,
    answer     text NOT NULL DEFAULT '',
    used       boolean NOT NULL DEFAULT false -- an approval admits one call
);
CREATE INDEX exchanges_by_session ON exchanges (session_id, id);

-- One row. A long gap between two sweeps shows that there was an outage, in which no job could report.
CREATE TABLE sweep_clock (
    only_row     boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    swept_at     timestamptz NOT NULL,
    steady_since timestamptz NOT NULL
);
INSERT INTO sweep_clock (swept_at, steady_since) VALUES (now(), now());
