-- +goose Up

-- One row. Replicas keep the directory, the halts and the signing keys in memory. Whatever changes one of those changes
-- this number in the same transaction, and every request reads it, so no replica answers from an outdated copy.
CREATE TABLE revision (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    number   bigint NOT NULL
);
INSERT INTO revision (number) VALUES (1);

-- Accounts (people and service accounts), services, flows, groups and projects. `broker apply` replaces an entry whole
-- and replicas read all of them at once, so each is one document. Entries refer to each other by id.
CREATE TABLE directory_entries (
    kind       text NOT NULL,
    key        text NOT NULL, -- the id; for a service, its name in lower case
    definition jsonb NOT NULL,
    PRIMARY KEY (kind, key)
);

-- Apart from the directory, so that `broker apply` cannot undo an emergency stop.
CREATE TABLE halts (
    scope     text NOT NULL CHECK (scope IN ('everything', 'group', 'flow')),
    target_id bigint NOT NULL, -- 0 for everything
    name      text NOT NULL,
    PRIMARY KEY (scope, target_id)
);
