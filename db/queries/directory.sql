-- name: ListDirectoryEntries :many
SELECT * FROM directory_entries;

-- name: UpsertDirectoryEntries :exec
INSERT INTO directory_entries (kind, key, definition)
SELECT unnest(@kinds::text[]), unnest(@keys::text[]), unnest(@definitions::jsonb[])
ON CONFLICT (kind, key) DO UPDATE SET definition = excluded.definition;

-- name: DeleteDirectoryEntries :exec
DELETE FROM directory_entries
WHERE (kind, key) IN (SELECT unnest(@kinds::text[]), unnest(@keys::text[]));

-- name: ListHalts :many
SELECT * FROM halts ORDER BY scope, name;

-- name: LockHalts :exec
-- Excludes other writers until the transaction ends. It does not block a reader.
LOCK TABLE halts IN SHARE ROW EXCLUSIVE MODE;

-- name: InsertHalt :exec
INSERT INTO halts (scope, target_id, name, reason, authority, owner_group_id) VALUES ($1, $2, $3, $4, $5, $6);

-- name: DeleteHalt :exec
DELETE FROM halts WHERE id = $1;
