-- These queries coordinate the replicas.

-- name: GetRevision :one
SELECT number FROM revision;

-- name: LockRevision :exec
-- InsertSessions locks the row in share mode, and constant inserts would starve an UPDATE. A table lock queues fairly.
LOCK TABLE revision IN EXCLUSIVE MODE;

-- name: IncrementRevision :exec
-- The number is at least the current time, so that a restored backup never repeats a revision that a replica has cached.
UPDATE revision SET number = greatest(number + 1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint);

-- name: AcquireAdvisoryLock :exec
-- Waits for the advisory lock with the given name, and holds it until the transaction ends.
SELECT pg_advisory_xact_lock(hashtext(@name::text));

-- name: SendNotification :exec
SELECT pg_notify(@channel::text, @payload::text);

-- name: GetInstanceID :one
SELECT id FROM instance;
