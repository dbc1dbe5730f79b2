-- name: UpdateSweepClock :one
-- Records an expiration pass. A gap of more than outage_seconds since the previous pass resets steady_since.
UPDATE sweep_clock SET
    steady_since = CASE WHEN now() - swept_at > make_interval(secs => @outage_seconds::float)
                        THEN now() ELSE steady_since END,
    swept_at = now()
RETURNING swept_at, steady_since;

-- name: ListExpiredSessions :many
-- Returns the sessions that exceeded a timeout. Each branch reads one partial index. A null cutoff disables its branch.
(SELECT id, status, touched_at, 'run' AS timeout FROM sessions
 WHERE status IN ('running', 'tool_call_approval_required') AND token_expires_at < sqlc.arg(now)::timestamptz
 ORDER BY token_expires_at LIMIT 500)
UNION ALL
(SELECT id, status, touched_at, 'heartbeat' FROM sessions
 WHERE status IN ('running', 'tool_call_approval_required') AND runner <> 'caller'
   AND touched_at < sqlc.narg(heartbeat_cutoff)::timestamptz
 ORDER BY touched_at LIMIT 500)
UNION ALL
(SELECT id, status, touched_at, 'claim' FROM sessions
 WHERE status = 'created' AND touched_at < sqlc.narg(claim_cutoff)::timestamptz ORDER BY touched_at LIMIT 500)
UNION ALL
(SELECT id, status, touched_at, 'wait' FROM sessions
 WHERE pending_id <> 0 AND touched_at < sqlc.narg(wait_cutoff)::timestamptz ORDER BY touched_at LIMIT 500);

-- name: RequireWritableSessions :exec
-- Takes the table lock that a heartbeat takes, so that whatever blocks heartbeats also blocks expiration.
LOCK TABLE sessions IN ROW EXCLUSIVE MODE;

-- name: RequeueRun :exec
-- Restarts the claim timeout of a run that was queued less than 24 hours ago.
UPDATE sessions SET touched_at = clock_timestamp()
WHERE id = $1 AND status = 'created' AND updated_at > now() - interval '24 hours';
