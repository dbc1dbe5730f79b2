-- name: ListSigningKeys :many
SELECT * FROM signing_keys ORDER BY created_at DESC;

-- name: InsertSigningKey :exec
INSERT INTO signing_keys (id, sealed_key, sealed_workflow_key, signs_from, created_at)
VALUES ($1, $2, $3, $4, clock_timestamp());

-- name: UpdateEncryptedSigningKey :exec
UPDATE signing_keys SET sealed_key = $2, sealed_workflow_key = $3 WHERE id = $1;

-- name: DeleteSupersededSigningKeys :many
-- Deletes each key whose successor started signing before superseded_before.
DELETE FROM signing_keys AS retired
WHERE EXISTS (
    SELECT FROM signing_keys AS successor
    WHERE successor.created_at > retired.created_at AND successor.signs_from < @superseded_before
)
RETURNING retired.id;
