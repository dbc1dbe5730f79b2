-- name: LockSessionRefusals :exec
-- Serializes the recording of one session's refusals across replicas.
SELECT FROM sessions WHERE id = $1 FOR NO KEY UPDATE;

-- name: ListSessionRefusals :many
SELECT action, detail FROM audit_events WHERE session_id = @session_id AND action = ANY (@actions::text[]);

-- name: InsertSessionRefusal :exec
-- Unlike InsertRunAuditEvent, it accepts an ended run, because a runner reports blocked hosts afterwards.
INSERT INTO audit_events (
    action, actor, user_id, username, service, account_id, account_username, project_id, project_path, session_id, detail
)
SELECT @action::text, @actor::text, owner_id, owner_username, started_by, account_id, account_username,
       project_id, project_path, id, @detail::text
FROM sessions WHERE sessions.id = @session_id;
