-- name: ListQueueStatistics :many
-- Returns one row for each runner, even if its queue is empty. The age uses updated_at, which RequeueRun preserves.
SELECT kinds.kind::text AS runner, coalesce(queued.depth, 0)::bigint AS depth,
       coalesce(extract(epoch FROM now() - queued.oldest), 0)::float AS oldest_seconds
FROM (SELECT unnest(enum_range(NULL::runner)) AS kind) AS kinds
LEFT JOIN (
    SELECT runner, count(*) AS depth, min(updated_at) AS oldest FROM sessions WHERE status = 'created' GROUP BY runner
) AS queued ON queued.runner = kinds.kind;
