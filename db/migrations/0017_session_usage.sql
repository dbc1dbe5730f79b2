-- +goose Up

-- The time in the status running, up to the last change of status. It is null for a session that ended before this
-- migration. The next migration counts those, without the lock that this one holds on sessions.
ALTER TABLE sessions ADD COLUMN run_time_ms bigint;
ALTER TABLE sessions ALTER COLUMN run_time_ms SET DEFAULT 0;

-- The totals of the ended sessions, by the day in UTC on which they started. Retention never deletes them.
CREATE TABLE daily_session_usage (
    day            date NOT NULL,
    project_id     bigint NOT NULL,
    owner_id       bigint NOT NULL,
    flow_id        bigint NOT NULL,
    models_hash    bigint NOT NULL, -- a job chooses models, which can exceed the size of an index entry
    -- Writers that use different shards cannot deadlock. The statement that ends a session uses 0, and has locked the
    -- owner's row in session_counts. A charge after the end uses the ID of the session, whose row it has locked.
    shard          bigint NOT NULL,
    models         text[] NOT NULL,
    group_id       bigint NOT NULL,
    project_path   text NOT NULL,
    owner_username text NOT NULL,
    flow_name      text NOT NULL,
    session_count  bigint NOT NULL,
    run_time_ms    bigint NOT NULL,
    PRIMARY KEY (day, project_id, owner_id, flow_id, models_hash, shard)
) WITH (fillfactor = 90);
CREATE INDEX daily_session_usage_by_project ON daily_session_usage (project_id, day);
CREATE INDEX daily_model_usage_by_project ON daily_model_usage (project_id, day);

-- +goose StatementBegin
CREATE FUNCTION add_session_usage(s sessions, target_shard bigint, factor integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO daily_session_usage AS d (
        day, project_id, owner_id, flow_id, models_hash, shard, models, group_id, project_path, owner_username,
        flow_name, session_count, run_time_ms
    )
    VALUES (
        (s.created_at AT TIME ZONE 'UTC')::date, s.project_id, s.owner_id, s.flow_id, hash_array_extended(s.models, 0),
        target_shard, s.models, s.group_id, s.project_path, s.owner_username, s.flow_name, factor,
        factor * coalesce(s.run_time_ms, 0)
    )
    ON CONFLICT (day, project_id, owner_id, flow_id, models_hash, shard) DO UPDATE SET
        session_count = d.session_count + excluded.session_count,
        run_time_ms   = d.run_time_ms + excluded.run_time_ms;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION record_session_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.ended_at IS NULL THEN
        PERFORM add_session_usage(NEW, 0, 1);
    ELSE
        -- A request that was in flight at the end has added a model.
        PERFORM add_session_usage(OLD, NEW.id, -1), add_session_usage(NEW, NEW.id, 1);
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

CREATE TRIGGER record_session_usage AFTER UPDATE OF ended_at, models ON sessions FOR EACH ROW
    WHEN (NEW.ended_at IS NOT NULL AND (OLD.ended_at IS NULL OR OLD.models <> NEW.models))
    EXECUTE FUNCTION record_session_usage();

-- The time from each change of status to the next, according to the audit trail. A start begins a run only if the
-- runner is the caller. An answer continues one only if the detail of its question is a tool, and not a status.
CREATE VIEW audited_status_periods AS
SELECT session_id, happened_at, action = 'session.started' AS is_start,
       (action = 'session.claimed' OR (action = 'session.answered'
           AND lag(detail) OVER history NOT IN ('input_required', 'plan_approval_required', 'idle'))) AS is_run,
       extract(epoch FROM lead(happened_at) OVER history - happened_at) * 1000 AS length_ms
FROM audit_events
WHERE action IN ('session.started', 'session.claimed', 'session.asked', 'session.answered', 'session.ended')
WINDOW history AS (PARTITION BY session_id ORDER BY id);

UPDATE sessions AS s SET (run_time_ms, status_changed_at) = (
    SELECT greatest(sum(p.length_ms) FILTER (WHERE p.is_run OR (p.is_start AND s.runner = 'caller')), 0),
           coalesce(s.status_changed_at, CASE WHEN s.status = 'running' THEN max(p.happened_at) END)
    FROM audited_status_periods AS p WHERE p.session_id = s.id
)
WHERE s.status = 'created' OR s.status IN ('running', 'tool_call_approval_required') OR s.pending_id <> 0;
