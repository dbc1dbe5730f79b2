-- +goose Up

ALTER TYPE end_reason ADD VALUE 'budget_exceeded';

ALTER TABLE sessions
    ADD COLUMN input_tokens       bigint NOT NULL DEFAULT 0,
    ADD COLUMN cache_read_tokens  bigint NOT NULL DEFAULT 0,
    ADD COLUMN cache_write_tokens bigint NOT NULL DEFAULT 0,
    ADD COLUMN output_tokens      bigint NOT NULL DEFAULT 0,
    ADD COLUMN cost_microusd      bigint NOT NULL DEFAULT 0,
    ADD COLUMN models             text[] NOT NULL DEFAULT '{}', -- those that the session has been charged for
    ADD COLUMN budget_refusal     text NOT NULL DEFAULT '';     -- the guidance, if a budget refused the latest request

-- A model request in flight, with its worst case. Its replica renews it, and replaces it with a row in model_requests.
CREATE TABLE model_reservations (
    id            uuid PRIMARY KEY,
    session_id    bigint NOT NULL,
    group_id      bigint NOT NULL,
    owner_id      bigint NOT NULL,
    model         text NOT NULL,
    input_tokens  bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost_microusd bigint NOT NULL,
    expires_at    timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX model_reservations_by_group ON model_reservations (group_id);

-- What each request was charged. Retention deletes these rows with their session.
CREATE TABLE model_requests (
    session_id         bigint NOT NULL,
    ended_at           timestamptz NOT NULL DEFAULT now(),
    model              text NOT NULL,
    input_tokens       bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cost_microusd      bigint NOT NULL,
    is_estimate        boolean NOT NULL
);
CREATE INDEX model_requests_by_session ON model_requests (session_id);

-- The totals of model_requests, which retention never deletes. Days and months are in UTC.
CREATE TABLE daily_model_usage (
    day                date NOT NULL,
    project_id         bigint NOT NULL,
    owner_id           bigint NOT NULL,
    flow_id            bigint NOT NULL,
    model              text NOT NULL,
    group_id           bigint NOT NULL,
    project_path       text NOT NULL,
    owner_username     text NOT NULL,
    flow_name          text NOT NULL,
    session_count      bigint NOT NULL, -- sessions whose first charge for this model was on this day
    request_count      bigint NOT NULL,
    input_tokens       bigint NOT NULL,
    cache_read_tokens  bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    output_tokens      bigint NOT NULL,
    cost_microusd      bigint NOT NULL,
    PRIMARY KEY (day, project_id, owner_id, flow_id, model)
) WITH (fillfactor = 70);

CREATE TABLE monthly_spending (
    group_id      bigint NOT NULL,
    month         date NOT NULL,
    owner_id      bigint NOT NULL, -- 0 for the whole group
    cost_microusd bigint NOT NULL,
    PRIMARY KEY (group_id, month, owner_id)
) WITH (fillfactor = 50);
