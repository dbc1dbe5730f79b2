-- name: CountOpenSessions :many
-- Counts the sessions that have not ended. Each branch of the union reads one partial index.
SELECT project_id, flow_id, owner_id, status, count(*) AS session_count
FROM (
    SELECT project_id, flow_id, owner_id, status FROM sessions WHERE status = 'created'
    UNION ALL
    SELECT project_id, flow_id, owner_id, status FROM sessions
    WHERE status IN ('running', 'tool_call_approval_required')
    UNION ALL
    SELECT project_id, flow_id, owner_id, status FROM sessions
    WHERE pending_id <> 0 AND status <> 'tool_call_approval_required'
) AS open_sessions
GROUP BY project_id, flow_id, owner_id, status;

-- name: ListProjectsWithSessions :many
-- Returns the IDs of the projects that have a session, most recently started first. It reads one index entry for each
-- project, so its cost does not grow with the number of sessions.
WITH RECURSIVE latest (project_id, session_id) AS (
    (SELECT project_id, id FROM sessions ORDER BY project_id DESC, id DESC LIMIT 1)
    UNION ALL
    SELECT previous.project_id, previous.id
    FROM latest, LATERAL (
        SELECT sessions.project_id, sessions.id FROM sessions WHERE sessions.project_id < latest.project_id
        ORDER BY sessions.project_id DESC, sessions.id DESC LIMIT 1
    ) AS previous
)
SELECT project_id::bigint FROM latest ORDER BY session_id DESC;

-- name: HasAnswer :one
-- Reports whether the exchange with the given id was answered in exactly this way.
SELECT EXISTS (
    SELECT FROM exchanges WHERE id = $1 AND session_id = $2 AND answered AND approved = $3 AND answer = $4
);
