-- name: HasRunEndedRecently :one
-- Reports whether the run with token_id ended less than grace_seconds ago: with a question, or with its session.
SELECT coalesce(coalesce(
    (SELECT min(e.asked_at) FROM exchanges AS e
     WHERE e.session_id = sqlc.arg(session_id) AND e.token_id = sqlc.arg(token_id) AND e.tool = ''),
    (SELECT s.ended_at FROM sessions AS s WHERE s.id = sqlc.arg(session_id) AND s.token_id = sqlc.arg(token_id))
) > now() - make_interval(secs => sqlc.arg(grace_seconds)::float), false)::boolean;

-- name: LockSessionLogs :many
-- Creates the logs that do not exist, and locks all of them in the order of their IDs.
WITH locked AS (
    INSERT INTO session_logs (session_id)
    SELECT s.id FROM sessions AS s WHERE s.id = ANY (sqlc.arg(session_ids)::bigint[]) ORDER BY s.id
    ON CONFLICT (session_id) DO UPDATE SET end_offset = session_logs.end_offset
    RETURNING session_logs.*
)
SELECT locked.session_id, locked.end_offset, locked.last_chunk_offset, locked.pruned_offset, locked.streams,
       sessions.token_id, sessions.ended_at, now()::timestamptz AS read_at
FROM locked JOIN sessions ON sessions.id = locked.session_id;

-- name: UpdateSessionLogs :exec
-- Stores the state of locked logs, and their new chunks. A chunk whose start_offset exists extends the stored one.
WITH updated_logs AS (
    UPDATE session_logs SET
        end_offset = requested.end_offset, last_chunk_offset = requested.last_chunk_offset,
        pruned_offset = requested.pruned_offset, streams = requested.streams
    FROM (
        SELECT unnest(sqlc.arg(session_ids)::bigint[]) AS session_id, unnest(sqlc.arg(end_offsets)::bigint[]) AS end_offset,
               unnest(sqlc.arg(last_chunk_offsets)::bigint[]) AS last_chunk_offset,
               unnest(sqlc.arg(pruned_offsets)::bigint[]) AS pruned_offset, unnest(sqlc.arg(streams)::text[])::jsonb AS streams
    ) AS requested
    WHERE session_logs.session_id = requested.session_id
)
INSERT INTO session_log_chunks (session_id, start_offset, content)
SELECT unnest(sqlc.arg(chunk_session_ids)::bigint[]), unnest(sqlc.arg(chunk_offsets)::bigint[]), unnest(sqlc.arg(chunk_contents)::bytea[])
ON CONFLICT (session_id, start_offset) DO UPDATE SET content = session_log_chunks.content || excluded.content;

-- name: DeleteLogChunks :exec
DELETE FROM session_log_chunks
WHERE session_id = sqlc.arg(session_id) AND start_offset >= sqlc.arg(from_offset) AND start_offset < sqlc.arg(to_offset);

-- name: GetSessionLog :one
SELECT coalesce(l.end_offset, 0)::bigint AS end_offset, coalesce(l.streams, '[]')::jsonb AS streams,
       s.token_id, s.ended_at, now()::timestamptz AS read_at,
       (CASE WHEN s.ended_at IS NULL OR s.runner = 'caller' OR l.session_id IS NOT NULL THEN false
             ELSE NOT EXISTS (SELECT FROM audit_events AS e WHERE e.session_id = s.id AND e.action = 'session.claimed')
        END)::boolean AS ended_without_run
FROM sessions AS s LEFT JOIN session_logs AS l ON l.session_id = s.id
WHERE s.id = $1;

-- name: ListLogChunks :many
-- Returns the first chunk that ends after from_offset, and those that start within max_bytes of it or of from_offset.
WITH first_chunk AS (
    SELECT c.start_offset FROM session_log_chunks AS c
    WHERE c.session_id = sqlc.arg(session_id) AND c.start_offset > sqlc.arg(from_offset)::bigint - sqlc.arg(max_chunk_bytes)::bigint
      AND c.start_offset + octet_length(c.content) > sqlc.arg(from_offset)::bigint
    ORDER BY c.start_offset LIMIT 1
)
SELECT chunks.start_offset, chunks.content FROM session_log_chunks AS chunks
WHERE chunks.session_id = sqlc.arg(session_id) AND chunks.start_offset >= (SELECT f.start_offset FROM first_chunk AS f)
  AND chunks.start_offset < (SELECT greatest(f.start_offset, sqlc.arg(from_offset)::bigint) FROM first_chunk AS f)
                            + sqlc.arg(max_bytes)::bigint
ORDER BY chunks.start_offset;

-- name: ListLogChunksBefore :many
SELECT start_offset, content FROM session_log_chunks
WHERE session_id = sqlc.arg(session_id) AND start_offset < sqlc.arg(before_offset)
ORDER BY start_offset DESC LIMIT 16;

-- name: PruneLogChunks :one
-- Like the queries in retention.sql, but deletes at most 1,000 chunks. If more may remain, it returns an ID that repeats
-- the scan.
WITH scanned AS (
    SELECT s.id, s.created_at, s.ended_at FROM sessions AS s
    WHERE s.id > sqlc.arg(after_id)::bigint ORDER BY s.id LIMIT 500
), deleted_chunks AS (
    DELETE FROM session_log_chunks WHERE (session_id, start_offset) IN (
        SELECT c.session_id, c.start_offset FROM session_log_chunks AS c
        WHERE c.session_id = ANY (
            ARRAY(SELECT scanned.id FROM scanned WHERE scanned.ended_at < sqlc.arg(cutoff)::timestamptz))
        LIMIT 1000)
    RETURNING session_id
)
SELECT (CASE WHEN (SELECT count(*) FROM deleted_chunks) = 1000 THEN coalesce(nullif(sqlc.arg(after_id)::bigint, 0), -1)
             ELSE coalesce(max(scanned.id), 0) END)::bigint
FROM scanned WHERE scanned.created_at < sqlc.arg(cutoff)::timestamptz;
