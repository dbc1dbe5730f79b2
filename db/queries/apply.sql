-- name: CountOpenSessionsByBinding :many
-- Sessions with the same binding have the same authorization. Each status condition matches a partial index.
SELECT project_id, project_path, flow_id, flow_name, flow_version, owner_id, account_id, count(*) AS session_count
FROM sessions
WHERE ended_at IS NULL
  AND (status = 'created' OR status IN ('running', 'tool_call_approval_required') OR pending_id <> 0)
GROUP BY project_id, project_path, flow_id, flow_name, flow_version, owner_id, account_id;

-- name: CountLiveTokensByOwner :many
SELECT user_id, service, count(*) AS token_count
FROM tokens
WHERE revoked_at IS NULL AND expires_at > now()
  AND (user_id = ANY (@user_ids::bigint[]) OR service = ANY (@services::text[]))
GROUP BY user_id, service;
