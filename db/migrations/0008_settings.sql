-- +goose Up

-- What Maintainers and Owners have set. It is apart from directory_entries, so that `broker apply` does not erase it.
CREATE TABLE self_service_settings (
    kind         text NOT NULL CHECK (kind IN ('group', 'project')),
    namespace_id bigint NOT NULL,
    definition   jsonb NOT NULL,
    PRIMARY KEY (kind, namespace_id)
);

-- The most recent changes of revision.number. A replica applies them to its caches. If a change has no row, the chain
-- of previous_revision has a gap, and the replica reloads its caches in full.
CREATE TABLE revision_log (
    revision          bigint PRIMARY KEY,
    previous_revision bigint NOT NULL,
    topic             text NOT NULL, -- the cache that the change affects
    payload           bytea NOT NULL
);
