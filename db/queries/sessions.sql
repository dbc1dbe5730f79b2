-- name: ListSessionsByID :many
SELECT * FROM sessions WHERE id = ANY (@ids::bigint[]);

-- name: LockSession :one
SELECT * FROM sessions WHERE id = $1 FOR NO KEY UPDATE;

-- name: UpdateSessionStatuses :many
-- This is the only statement that changes a status. It updates and returns a session only if the session is in one of
-- its from_statuses and matches if_token_id and if_touched_at, where those are set. It also inserts the audit events
-- and decrements the owners' counts. The trigger record_session_usage adds an ended session to the usage totals. ids
-- must not contain duplicates.
WITH requested AS (
    SELECT unnest(@ids::bigint[]) AS id,
           string_to_array(unnest(@from_statuses::text[]), ' ') AS from_statuses,
           unnest(@if_token_ids::text[]) AS if_token_id,
           unnest(@if_touched_ats::timestamptz[]) AS if_touched_at,
           unnest(@to_statuses::text[])::status AS to_status,
           unnest(@end_reasons::text[])::end_reason AS end_reason,
           unnest(@pending_ids::bigint[]) AS pending_id,
           unnest(@sets_messages::boolean[]) AS sets_message,
           unnest(@messages::text[]) AS message,
           unnest(@token_ids::text[]) AS token_id,
           unnest(@token_levels::integer[]) AS token_level,
           unnest(@token_expiries::timestamptz[]) AS token_expires_at,
           unnest(@actions::text[]) AS action,
           unnest(@actors::text[]) AS actor,
           unnest(@actor_ids::bigint[]) AS actor_id,
           unnest(@details::text[]) AS detail
    ORDER BY 1 -- every replica locks in the same order, which prevents deadlocks
), changed AS (
    UPDATE sessions SET
        status           = requested.to_status,
        end_reason       = CASE WHEN requested.end_reason = 'job_failed' AND sessions.budget_refusal <> ''
                                THEN 'budget_exceeded' ELSE requested.end_reason END,
        ended_at         = CASE WHEN requested.end_reason <> 'none' THEN now() END,
        pending_id       = requested.pending_id,
        answers          = sessions.answers + (requested.to_status = 'created')::integer,
        message          = CASE WHEN requested.sets_message THEN requested.message ELSE sessions.message END,
        token_id         = CASE requested.token_id WHEN '' THEN sessions.token_id ELSE requested.token_id END,
        token_level      = CASE requested.token_id WHEN '' THEN sessions.token_level ELSE requested.token_level END,
        token_expires_at = CASE requested.token_id WHEN '' THEN sessions.token_expires_at
                                                   ELSE requested.token_expires_at END,
        run_time_ms      = sessions.run_time_ms + CASE WHEN sessions.status <> 'running' THEN 0 ELSE greatest(extract(
            epoch FROM clock_timestamp() - coalesce(sessions.status_changed_at, sessions.created_at)) * 1000, 0) END,
        updated_at       = clock_timestamp(),
        touched_at       = clock_timestamp(),
        status_changed_at = clock_timestamp()
    FROM requested
    WHERE sessions.id = requested.id
      AND sessions.status::text = ANY (requested.from_statuses)
      AND requested.if_token_id IN ('', sessions.token_id)
      AND (requested.if_touched_at < 'epoch' OR sessions.touched_at = requested.if_touched_at)
    RETURNING sessions.*
), updated_counts AS (
    -- These rows always exist. An upsert locks them in a defined order, and an UPDATE would not.
    INSERT INTO session_counts (owner_id, active, allowed)
    SELECT owner_id, -count(*), 0 FROM changed WHERE ended_at IS NOT NULL GROUP BY owner_id ORDER BY owner_id
    ON CONFLICT (owner_id) DO UPDATE SET active = session_counts.active + excluded.active
), inserted_events AS (
    INSERT INTO audit_events (
        action, actor, actor_id, user_id, username, service, account_id, account_username, project_id, project_path,
        session_id, detail
    )
    SELECT requested.action, requested.actor, coalesce(nullif(requested.actor_id, owner_id), 0), owner_id,
           owner_username, started_by, account_id, account_username, project_id, project_path,
           changed.id, CASE changed.end_reason WHEN 'budget_exceeded' THEN 'budget_exceeded' ELSE requested.detail END
    FROM changed JOIN requested ON requested.id = changed.id
)
SELECT * FROM changed;

-- name: RecordHeartbeat :one
UPDATE sessions SET
    touched_at = clock_timestamp(),
    updated_at = CASE WHEN @message::text IN ('', message) THEN updated_at ELSE clock_timestamp() END,
    message    = coalesce(nullif(@message::text, ''), message)
WHERE id = @id AND token_id = @token_id AND status IN ('running', 'tool_call_approval_required')
RETURNING *;

-- name: SetArtifacts :exec
UPDATE sessions SET artifacts = $2, updated_at = clock_timestamp() WHERE id = $1;

-- name: SetPendingToolCall :exec
UPDATE sessions SET pending_tool = $2, pending_arguments = $3 WHERE id = $1;
