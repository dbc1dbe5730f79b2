-- name: ListOwnerSessions :many
-- The most common case of ListFilteredSessions. It has no optional filter, so its plan can be cached.
SELECT * FROM sessions WHERE owner_id = @owner_id AND id < @before_id ORDER BY id DESC LIMIT @max_rows;

-- name: ListEndedSessionIDs :many
-- Returns the IDs of ended sessions that were updated after updated_after, from the index sessions_ended_by_update.
SELECT id FROM sessions
WHERE status IN ('finished', 'failed', 'stopped') AND updated_at > @updated_after AND id < @before_id
ORDER BY updated_at DESC
LIMIT @max_rows;

-- name: ListFilteredSessions :many
-- Needs a custom plan, which removes the unset filters and the unused branches. Status, flow and update time are
-- indexed only for ended sessions, so that a start writes none of those indexes. With one of these filters, statuses
-- must not be empty: one branch then reads the open sessions, and one reads each final status in ID order.
-- A non-null ended_ids restricts the ended sessions to those IDs.
WITH filtered AS NOT MATERIALIZED (
    SELECT s.id, s.status, s.pending_id FROM sessions AS s
    WHERE s.id < @before_id::bigint
      AND (@owner_id::bigint = 0 OR s.owner_id = @owner_id)
      AND (@started_by::text = '' OR s.started_by = @started_by)
      AND (@project_id::bigint = 0 OR s.project_id = @project_id)
      AND (@flow_name::text = '' OR lower(s.flow_name) = lower(@flow_name))
      AND (sqlc.narg(updated_after)::timestamptz IS NULL OR s.updated_at > sqlc.narg(updated_after))
), ended AS NOT MATERIALIZED (
    SELECT f.id, f.status FROM filtered AS f
    WHERE @ended_ids::bigint[] IS NULL OR f.id = ANY (@ended_ids::bigint[])
), page AS (
    (SELECT f.id FROM filtered AS f WHERE coalesce(cardinality(@statuses::text[]), 0) = 0
     ORDER BY f.id DESC LIMIT @max_rows::integer)
    UNION ALL
    -- The disjunction matches the partial indexes of open sessions. "+ 0" prevents a scan of the primary key.
    (SELECT f.id FROM filtered AS f
     WHERE NOT @statuses::text[] <@ '{finished,failed,stopped}' AND f.status::text = ANY (@statuses::text[])
       AND (f.status = 'created' OR f.status IN ('running', 'tool_call_approval_required') OR f.pending_id <> 0)
     ORDER BY f.id + 0 DESC LIMIT @max_rows::integer)
    UNION ALL
    (SELECT e.id FROM ended AS e WHERE 'finished' = ANY (@statuses::text[]) AND e.status = 'finished'
     ORDER BY e.id DESC LIMIT @max_rows::integer)
    UNION ALL
    (SELECT e.id FROM ended AS e WHERE 'failed' = ANY (@statuses::text[]) AND e.status = 'failed'
     ORDER BY e.id DESC LIMIT @max_rows::integer)
    UNION ALL
    (SELECT e.id FROM ended AS e WHERE 'stopped' = ANY (@statuses::text[]) AND e.status = 'stopped'
     ORDER BY e.id DESC LIMIT @max_rows::integer)
)
SELECT * FROM sessions
WHERE sessions.id = ANY (ARRAY(SELECT page.id FROM page ORDER BY page.id DESC LIMIT @max_rows::integer))
ORDER BY sessions.id DESC;
