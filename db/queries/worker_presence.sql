-- name: RecordWorkerPoll :exec
INSERT INTO worker_presence (service, sandboxed) VALUES ($1, $2)
ON CONFLICT (service, sandboxed) DO UPDATE SET polled_at = now(), seen_at = now();

-- name: ListConnectedWorkers :many
SELECT service, sandboxed, (polled_at > now() - make_interval(secs => @timeout_seconds::float))::boolean AS is_polling
FROM worker_presence WHERE seen_at > now() - make_interval(secs => @timeout_seconds::float);

-- name: RecordBusyWorkers :exec
-- A worker without a free slot does not poll, so this advances seen_at to the latest heartbeat of the runs that its
-- service has claimed. A row that was last polled more than timeout_seconds before all of those claims belongs to
-- workers with the other isolation. The runs are read only if a row is older than interval_seconds.
WITH pruned AS (
    DELETE FROM worker_presence WHERE seen_at <= now() - interval '1 day'
), claimants AS (
    SELECT live.actor, min(live.claimed_at) AS first_claimed_at, max(live.touched_at) AS last_heartbeat_at FROM (
        SELECT s.touched_at, claim.actor, claim.claimed_at FROM sessions AS s CROSS JOIN LATERAL (
            SELECT (array_agg(e.actor ORDER BY e.id DESC) FILTER (WHERE e.action = 'session.claimed'))[1] AS actor,
                   max(e.happened_at) FILTER (WHERE e.action = 'session.claimed') AS claimed_at
            FROM audit_events AS e WHERE e.session_id = s.id
        ) AS claim
        WHERE s.status IN ('running', 'tool_call_approval_required') AND s.runner = 'worker'
          AND EXISTS (SELECT FROM worker_presence AS stale
                      WHERE stale.seen_at < now() - make_interval(secs => @interval_seconds::float))
    ) AS live
    GROUP BY live.actor
)
UPDATE worker_presence AS presence SET seen_at = claimants.last_heartbeat_at
FROM claimants
WHERE claimants.actor = 'service:' || presence.service
  AND presence.seen_at > now() - interval '1 day' AND presence.seen_at < claimants.last_heartbeat_at
  AND presence.polled_at > claimants.first_claimed_at - make_interval(secs => @timeout_seconds::float);
