-- Each query scans the next 500 rows in ID order, which is also age order, so it needs no extra index that would slow
-- every write. It returns the ID after which to continue, or 0 if no scanned row was older than cutoff.

-- name: PruneSessions :one
WITH scanned AS (
    SELECT s.id, s.created_at, s.ended_at FROM sessions AS s
    WHERE s.id > sqlc.arg(after_id)::bigint ORDER BY s.id LIMIT 500
), expired AS (
    SELECT scanned.id FROM scanned
    WHERE scanned.ended_at < sqlc.arg(cutoff)::timestamptz
      -- PruneLogChunks deletes a log first, because 500 full logs are too many rows for one statement.
      AND NOT EXISTS (SELECT FROM session_log_chunks WHERE session_log_chunks.session_id = scanned.id)
      -- An open launch may still have to cancel its pipeline.
      AND NOT EXISTS (SELECT FROM launches WHERE launches.session_id = scanned.id AND launches.due_at IS NOT NULL)
), deleted_exchanges AS (
    DELETE FROM exchanges WHERE exchanges.session_id = ANY (ARRAY(SELECT expired.id FROM expired))
), deleted_model_requests AS (
    DELETE FROM model_requests WHERE model_requests.session_id = ANY (ARRAY(SELECT expired.id FROM expired))
), deleted_launches AS (
    DELETE FROM launches WHERE launches.session_id = ANY (ARRAY(SELECT expired.id FROM expired))
), deleted_sessions AS (
    DELETE FROM sessions WHERE sessions.id = ANY (ARRAY(SELECT expired.id FROM expired))
)
SELECT coalesce(max(scanned.id), 0)::bigint FROM scanned WHERE scanned.created_at < sqlc.arg(cutoff)::timestamptz;

-- name: PruneTokens :one
WITH scanned AS (
    SELECT t.id, t.created_at, least(t.expires_at, t.revoked_at) AS invalidated_at FROM tokens AS t
    WHERE t.id > sqlc.arg(after_id)::bigint ORDER BY t.id LIMIT 500
), deleted_tokens AS (
    DELETE FROM tokens WHERE tokens.id = ANY (
        ARRAY(SELECT scanned.id FROM scanned WHERE scanned.invalidated_at < sqlc.arg(cutoff)::timestamptz))
)
SELECT coalesce(max(scanned.id), 0)::bigint FROM scanned WHERE scanned.created_at < sqlc.arg(cutoff)::timestamptz;

-- name: PruneAuditEvents :one
WITH scanned AS (
    SELECT e.id, e.happened_at FROM audit_events AS e
    WHERE e.id > sqlc.arg(after_id)::bigint ORDER BY e.id LIMIT 500
), deleted_events AS (
    DELETE FROM audit_events WHERE audit_events.id = ANY (
        ARRAY(SELECT scanned.id FROM scanned WHERE scanned.happened_at < sqlc.arg(cutoff)::timestamptz))
)
SELECT coalesce(max(scanned.id), 0)::bigint FROM scanned WHERE scanned.happened_at < sqlc.arg(cutoff)::timestamptz;

-- name: GetRetentionCursor :one
SELECT coalesce((SELECT after_id FROM retention_cursors WHERE table_name = $1), 0)::bigint;

-- name: SetRetentionCursor :exec
INSERT INTO retention_cursors (table_name, after_id) VALUES ($1, $2)
ON CONFLICT (table_name) DO UPDATE SET after_id = excluded.after_id;
