-- +goose Up

SET LOCAL enable_seqscan = on;

-- Counts the sessions that ended before the previous migration. Its own shard keeps it from blocking a running replica.
INSERT INTO daily_session_usage (
    day, project_id, owner_id, flow_id, models_hash, shard, models, group_id, project_path, owner_username, flow_name,
    session_count, run_time_ms
)
SELECT (s.created_at AT TIME ZONE 'UTC')::date, s.project_id, s.owner_id, s.flow_id, hash_array_extended(s.models, 0),
       -1, s.models, max(s.group_id), max(s.project_path), max(s.owner_username), max(s.flow_name), count(*),
       sum(greatest(coalesce(p.run_ms, 0) + CASE WHEN s.runner = 'caller' THEN coalesce(p.start_ms, 0) ELSE 0 END, 0))
FROM sessions AS s LEFT JOIN (
    SELECT session_id, sum(length_ms) FILTER (WHERE is_run) AS run_ms,
           sum(length_ms) FILTER (WHERE is_start) AS start_ms
    FROM audited_status_periods GROUP BY session_id
) AS p ON p.session_id = s.id
WHERE s.run_time_ms IS NULL
GROUP BY 1, s.project_id, s.owner_id, s.flow_id, s.models;

DROP VIEW audited_status_periods;
