-- name: ListSelfServiceSettings :many
SELECT definition FROM self_service_settings;

-- name: GetSelfServiceSettings :one
-- Returns null as JSON if the group or project has no row.
SELECT coalesce(
    (SELECT definition FROM self_service_settings WHERE kind = $1 AND namespace_id = $2), 'null'
)::jsonb AS definition;

-- name: UpsertSelfServiceSettings :exec
INSERT INTO self_service_settings (kind, namespace_id, definition) VALUES ($1, $2, $3)
ON CONFLICT (kind, namespace_id) DO UPDATE SET definition = excluded.definition;

-- name: DeleteSelfServiceSettings :exec
DELETE FROM self_service_settings WHERE kind = $1 AND namespace_id = $2;

-- name: HasDirectoryEntry :one
SELECT EXISTS (SELECT FROM directory_entries WHERE kind = $1 AND key = $2);
