-- +goose Up

-- Zero or empty means that an event has no such party.
CREATE TABLE audit_events (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    happened_at      timestamptz NOT NULL DEFAULT now(),
    action           text NOT NULL,
    actor            text NOT NULL,
    actor_id         bigint NOT NULL DEFAULT 0, -- set when a person acts on someone else's session
    user_id          bigint NOT NULL DEFAULT 0,
    username         text NOT NULL DEFAULT '',
    service          text NOT NULL DEFAULT '',
    account_id       bigint NOT NULL DEFAULT 0,
    account_username text NOT NULL DEFAULT '',
    project_id       bigint NOT NULL DEFAULT 0,
    project_path     text NOT NULL DEFAULT '',
    session_id       bigint NOT NULL DEFAULT 0,
    detail           text NOT NULL DEFAULT ''
);
CREATE INDEX audit_events_by_time ON audit_events USING brin (happened_at);
CREATE INDEX audit_events_by_user ON audit_events (user_id, id);
CREATE INDEX audit_events_by_actor ON audit_events (actor_id, id) WHERE actor_id <> 0;
CREATE INDEX audit_events_by_project ON audit_events (project_id, id);
CREATE INDEX audit_events_by_session ON audit_events (session_id);
