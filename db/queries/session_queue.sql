-- name: ListQueuedRuns :many
-- Returns the oldest run that a worker may claim of each owner after after_owner_id. A null flow_ids matches every
-- flow. Both recursions skip through the index sessions_queued_for_workers, so the cost depends on the number of pairs
-- of a top-level group and a flow that have a queued run, and not on the number of runs.
WITH RECURSIVE pairs AS (
    SELECT 0::bigint AS pair_group_id, 0::bigint AS pair_flow_id
    UNION ALL
    SELECT next_pair.group_id, next_pair.flow_id FROM pairs CROSS JOIN LATERAL (
        SELECT s.group_id, s.flow_id FROM sessions AS s
        WHERE s.status = 'created' AND s.runner = 'worker' AND (s.group_id, s.flow_id) > (pair_group_id, pair_flow_id)
        ORDER BY s.group_id, s.flow_id LIMIT 1
    ) AS next_pair
), heads AS (
    SELECT pair_group_id AS head_group_id, pair_flow_id AS head_flow_id, sqlc.arg(after_owner_id)::bigint AS head_owner_id,
           NULL::timestamptz AS queued_at, 0::bigint AS session_id, 0 AS depth
    FROM pairs
    WHERE pair_group_id = ANY (sqlc.arg(group_ids)::bigint[])
      AND (sqlc.arg(flow_ids)::bigint[] IS NULL OR pair_flow_id = ANY (sqlc.arg(flow_ids)::bigint[]))
      AND pair_group_id <> ALL (coalesce(sqlc.arg(halted_group_ids)::bigint[], '{}'))
      AND pair_flow_id <> ALL (coalesce(sqlc.arg(halted_flow_ids)::bigint[], '{}'))
    UNION ALL
    SELECT head_group_id, head_flow_id, next_head.owner_id, next_head.updated_at, next_head.id, depth + 1
    FROM heads CROSS JOIN LATERAL (
        SELECT s.owner_id, s.updated_at, s.id FROM sessions AS s
        WHERE s.status = 'created' AND s.runner = 'worker'
          AND s.group_id = head_group_id AND s.flow_id = head_flow_id AND s.owner_id > head_owner_id
          AND s.id <> ALL (coalesce(sqlc.arg(excluded_ids)::bigint[], '{}'))
          AND concat_ws('/', s.project_id, s.flow_id) NOT IN (SELECT unnest(sqlc.arg(excluded_keys)::text[]))
          AND concat_ws('/', s.project_id, s.flow_id, s.owner_id) NOT IN (SELECT unnest(sqlc.arg(excluded_keys)::text[]))
        ORDER BY s.owner_id, s.updated_at, s.id LIMIT 1
    ) AS next_head
    WHERE depth < sqlc.arg(max_rows)::integer
)
SELECT sessions.* FROM sessions
WHERE sessions.id = ANY (ARRAY(SELECT DISTINCT ON (head_owner_id) session_id FROM heads WHERE depth > 0
                               ORDER BY head_owner_id, queued_at, session_id LIMIT sqlc.arg(max_rows)::integer))
ORDER BY sessions.owner_id + 0; -- the addition keeps Postgres from scanning sessions_by_owner for its order

-- name: ListQueuedBindings :many
SELECT DISTINCT project_id, flow_id, owner_id FROM sessions
WHERE status = 'created' AND touched_at < now() - make_interval(secs => @min_age_seconds::float);

-- name: RenewQueuedRuns :exec
-- Restarts the claim timeouts of the runs whose project, flow and owner are at the same index of the three arrays.
UPDATE sessions SET touched_at = clock_timestamp()
WHERE id = ANY (ARRAY(
    SELECT queued.id FROM sessions AS queued
    WHERE queued.status = 'created' AND queued.touched_at < now() - make_interval(secs => @min_age_seconds::float)
      -- IS TRUE makes this a hashed filter, and not a join that reads the ended sessions of each project.
      AND ((queued.project_id, queued.flow_id, queued.owner_id) IN (
          SELECT unnest(@project_ids::bigint[]), unnest(@flow_ids::bigint[]), unnest(@owner_ids::bigint[]))) IS TRUE
    FOR NO KEY UPDATE SKIP LOCKED));

-- name: ListSlotUsage :many
-- Counts the live runs on workers by their owner, and by the audit actor that claimed them.
SELECT coalesce(live.claimed_by, '')::text AS claimed_by, live.owner_id, count(*) AS run_count FROM (
    SELECT s.owner_id, (SELECT (array_agg(e.actor ORDER BY e.id DESC) FILTER (WHERE e.action = 'session.claimed'))[1]
                        FROM audit_events AS e WHERE e.session_id = s.id) AS claimed_by
    FROM sessions AS s WHERE s.status IN ('running', 'tool_call_approval_required') AND s.runner = 'worker'
) AS live
GROUP BY 1, 2;

-- name: ListQueuedProjects :many
SELECT project_id, group_id FROM sessions
WHERE status = 'created' AND runner = 'worker' AND updated_at < now() - make_interval(secs => @min_age_seconds::float)
GROUP BY group_id, project_id
ORDER BY random();

-- name: MoveQueuedRuns :exec
UPDATE sessions SET group_id = @group_id, project_path = @project_path, touched_at = clock_timestamp()
WHERE id = ANY (ARRAY(
    SELECT queued.id FROM sessions AS queued
    WHERE queued.status = 'created' AND queued.runner = 'worker'
      AND queued.project_id = @project_id AND queued.group_id <> @group_id
    FOR NO KEY UPDATE SKIP LOCKED));

-- name: UpdateSessionProject :exec
UPDATE sessions SET group_id = $2, project_path = $3 WHERE id = $1 AND status = 'created';

-- name: GetSupersededVersion :one
SELECT definition::text FROM superseded_versions WHERE flow_id = $1 AND name = $2;

-- name: ListWithdrawnVersions :many
-- Returns the versions that were drafts when they were removed from their flow.
SELECT flow_id, name FROM superseded_versions WHERE definition @> '{"draft": true}';

-- name: PruneSupersededVersions :exec
-- Keeps the versions of the last minute, because a start that read the previous revision may not have committed yet.
DELETE FROM superseded_versions
WHERE superseded_at < now() - interval '1 minute'
  AND (flow_id, name) NOT IN (
      SELECT DISTINCT s.flow_id, s.flow_version FROM sessions AS s
      WHERE s.status = 'created' OR s.status IN ('running', 'tool_call_approval_required') OR s.pending_id <> 0);
