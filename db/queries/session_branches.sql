-- name: ListPushedBranches :many
-- Returns the branches that the audit events of a session's pushes name, as "push BRANCH OLD..NEW, BRANCH OLD..NEW".
SELECT DISTINCT split_part(ref_update, ' ', 1)::text AS branch
FROM audit_events, string_to_table(substr(detail, length('push ') + 1), ', ') AS ref_update
WHERE session_id = @session_id AND action = 'gitlab.write' AND starts_with(detail, 'push ')
ORDER BY 1
LIMIT @max_rows;
