-- name: LockDirectoryEntry :one
-- Prevents a change to the entry, or its deletion, until the transaction ends.
SELECT definition FROM directory_entries WHERE kind = $1 AND key = $2 FOR SHARE;

-- name: ListRemovedServices :many
SELECT * FROM removed_services;

-- name: RecordRemovedServices :exec
INSERT INTO removed_services (name, removal_count) SELECT unnest(@names::text[]), 1
ON CONFLICT (name) DO UPDATE SET removal_count = removed_services.removal_count + 1;
