-- +goose NO TRANSACTION
-- +goose Up

-- authority is who created a halt, and so the least that lifts it. For 'owner', owner_group_id is the highest group that
-- the creator owned.
ALTER TABLE halts
    DROP CONSTRAINT halts_scope_check,
    ADD CONSTRAINT halts_scope_check CHECK (scope IN ('everything', 'group', 'project', 'flow', 'user')),
    ADD COLUMN IF NOT EXISTS reason text NOT NULL DEFAULT '',
    ADD COLUMN IF NOT EXISTS authority text NOT NULL DEFAULT 'operator'
        CHECK (authority IN ('operator', 'owner', 'maintainer')),
    ADD COLUMN IF NOT EXISTS owner_group_id bigint NOT NULL DEFAULT 0;

-- The group that an event is about, and its ancestors. It is null for every other event, so a start does not write the
-- index. An interrupted build leaves an invalid index, so it is dropped first.
ALTER TABLE audit_events ADD COLUMN IF NOT EXISTS group_ids bigint[];
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_group;
CREATE INDEX CONCURRENTLY audit_events_by_group ON audit_events USING gin (group_ids) WHERE group_ids IS NOT NULL;
