-- name: ListUsageSubtotals :many
-- Needs a custom plan, which removes the unset filters and the other dimensions. Returns one row for each ID and name
-- of the dimension, or for each set of models. A null project_ids matches every project.
WITH entries AS NOT MATERIALIZED (
    SELECT d.day, d.group_id, d.project_id, d.project_path, d.owner_id, d.owner_username, d.flow_id, d.flow_name,
           d.models, d.session_count, d.run_time_ms, 0::bigint AS input_tokens, 0::bigint AS cache_read_tokens,
           0::bigint AS cache_write_tokens, 0::bigint AS output_tokens, 0::bigint AS cost_microusd
    FROM daily_session_usage AS d
    UNION ALL
    SELECT m.day, m.group_id, m.project_id, m.project_path, m.owner_id, m.owner_username, m.flow_id, m.flow_name,
           ARRAY[m.model], 0::bigint, 0::bigint, m.input_tokens, m.cache_read_tokens, m.cache_write_tokens,
           m.output_tokens, m.cost_microusd
    FROM daily_model_usage AS m
    UNION ALL
    -- The open sessions. OFFSET keeps Postgres from reading the ended sessions of a project.
    (SELECT (s.created_at AT TIME ZONE 'UTC')::date, s.group_id, s.project_id, s.project_path, s.owner_id,
            s.owner_username, s.flow_id, s.flow_name, s.models, 1::bigint,
            s.run_time_ms + CASE WHEN s.status <> 'running' THEN 0 ELSE greatest(
                extract(epoch FROM now() - coalesce(s.status_changed_at, s.created_at)) * 1000, 0)::bigint END,
            0::bigint, 0::bigint, 0::bigint, 0::bigint, 0::bigint
     FROM sessions AS s
     WHERE s.status = 'created' OR s.status IN ('running', 'tool_call_approval_required') OR s.pending_id <> 0
     OFFSET 0)
)
SELECT (CASE @dimension::text WHEN 'user' THEN e.owner_id WHEN 'project' THEN e.project_id WHEN 'flow' THEN e.flow_id
                              ELSE 0 END)::bigint AS id,
       (CASE @dimension::text WHEN 'user' THEN e.owner_username WHEN 'project' THEN e.project_path
                              WHEN 'flow' THEN e.flow_name ELSE '' END)::text AS name,
       (CASE @dimension::text WHEN 'model' THEN e.models END)::text[] AS models,
       (CASE @dimension::text WHEN 'day' THEN e.day END)::date AS group_day,
       (max(e.day)::timestamp AT TIME ZONE 'UTC')::timestamptz AS last_day,
       sum(e.session_count)::bigint AS session_count, coalesce(sum(e.run_time_ms), 0)::bigint AS run_time_ms,
       sum(e.input_tokens)::bigint AS input_tokens, sum(e.cache_read_tokens)::bigint AS cache_read_tokens,
       sum(e.cache_write_tokens)::bigint AS cache_write_tokens, sum(e.output_tokens)::bigint AS output_tokens,
       sum(e.cost_microusd)::bigint AS cost_microusd
FROM entries AS e
WHERE (sqlc.narg(since)::timestamptz IS NULL OR e.day >= (sqlc.narg(since)::timestamptz AT TIME ZONE 'UTC')::date)
  AND (sqlc.narg(until)::timestamptz IS NULL OR e.day < (sqlc.narg(until)::timestamptz AT TIME ZONE 'UTC')::date)
  AND (@top_group_id::bigint = 0 OR e.group_id = @top_group_id::bigint)
  AND (@project_ids::bigint[] IS NULL OR e.project_id = ANY (@project_ids::bigint[]))
GROUP BY 1, 2, 3, 4;
