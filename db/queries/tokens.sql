-- name: ListTokensByHash :many
-- Includes the revision, so that one round trip authenticates a caller and validates the cached directory.
SELECT hash, user_id, service, scope, expires_at, (revoked_at IS NOT NULL)::boolean AS revoked,
       (SELECT number FROM revision)::bigint AS revision
FROM tokens
WHERE hash = ANY (@hashes::bytea[]);

-- name: ListRunStates :many
-- Returns what the verification of a session token needs, and the revision.
SELECT id, status, token_id, project_id, project_path, flow_id, flow_name, flow_version, owner_id, account_id,
       (SELECT number FROM revision)::bigint AS revision
FROM sessions
WHERE id = ANY (@ids::bigint[]);

-- name: InsertToken :one
INSERT INTO tokens (hash, user_id, service, scope, expires_at) VALUES ($1, $2, $3, $4, $5) RETURNING *;

-- name: ListTokens :many
SELECT * FROM tokens
WHERE id < @before_id
  AND (@user_id::bigint = 0 OR user_id = @user_id)
  AND (@service::text = '' OR service = @service)
ORDER BY id DESC
LIMIT @max_rows;

-- name: HasToken :one
SELECT EXISTS (SELECT FROM tokens WHERE id = $1);

-- name: RevokeTokens :many
-- Revokes the token with the given ID, and all tokens of the given users and services. Returns the changed rows.
UPDATE tokens SET revoked_at = now()
WHERE revoked_at IS NULL
  AND (id = @id OR user_id = ANY (@user_ids::bigint[]) OR service = ANY (@services::text[]))
RETURNING *;
