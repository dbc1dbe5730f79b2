-- +goose NO TRANSACTION
-- +goose Up

-- The indexes are built concurrently, so that running replicas can still write. An interrupted build leaves an invalid
-- index, so each one is dropped first.

-- Ended sessions. A start and a heartbeat write none of these indexes.
DROP INDEX CONCURRENTLY IF EXISTS sessions_ended_by_status;
CREATE INDEX CONCURRENTLY sessions_ended_by_status ON sessions (status, id)
    WHERE status IN ('finished', 'failed', 'stopped');
DROP INDEX CONCURRENTLY IF EXISTS sessions_ended_by_flow;
CREATE INDEX CONCURRENTLY sessions_ended_by_flow ON sessions (lower(flow_name), status, id)
    WHERE status IN ('finished', 'failed', 'stopped');
DROP INDEX CONCURRENTLY IF EXISTS sessions_ended_by_update;
CREATE INDEX CONCURRENTLY sessions_ended_by_update ON sessions (updated_at, id)
    WHERE status IN ('finished', 'failed', 'stopped');

-- Every audit event. The first replaces a BRIN index, which cannot find the events next to a given time.
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_happened_at;
CREATE INDEX CONCURRENTLY audit_events_by_happened_at ON audit_events (happened_at, id);
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_account;
CREATE INDEX CONCURRENTLY audit_events_by_account ON audit_events (account_id, id);
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_actor_name;
CREATE INDEX CONCURRENTLY audit_events_by_actor_name ON audit_events (split_part(lower(actor), ':', -1), id);

-- Starts are frequent enough to be found by a scan of the primary key.
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_action;
CREATE INDEX CONCURRENTLY audit_events_by_action ON audit_events (action, id) WHERE action <> 'session.started';

-- These resolve a name that is not in the directory to an ID, so one event of each session is sufficient.
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_username;
CREATE INDEX CONCURRENTLY audit_events_by_username ON audit_events (lower(username), id)
    WHERE action = 'session.ended' OR session_id = 0;
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_account_username;
CREATE INDEX CONCURRENTLY audit_events_by_account_username ON audit_events (lower(account_username), id)
    WHERE action = 'session.ended' OR session_id = 0;
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_project_path;
CREATE INDEX CONCURRENTLY audit_events_by_project_path ON audit_events (lower(project_path), id)
    WHERE action = 'session.ended' OR session_id = 0;

DROP INDEX CONCURRENTLY IF EXISTS sessions_cut_short;
DROP INDEX CONCURRENTLY IF EXISTS audit_events_by_time;
