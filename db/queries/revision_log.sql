-- name: AppendRevisionLog :exec
-- Records the change from previous_revision to the current revision, and keeps retained_row_count older rows.
WITH trimmed AS (
    DELETE FROM revision_log
    WHERE revision <= (
        SELECT older.revision FROM revision_log AS older
        ORDER BY older.revision DESC OFFSET @retained_row_count::integer LIMIT 1
    )
)
INSERT INTO revision_log (revision, previous_revision, topic, payload)
SELECT number, @previous_revision::bigint, @topic::text, @payload::bytea FROM revision;

-- name: ListRevisionLog :many
-- Returns the changes after after_revision, oldest first, or one row with the revision 0 if there are none. One
-- statement reads the log and the current revision, so they are consistent without a transaction.
SELECT revision.number AS current_revision,
       coalesce(log.revision, 0)::bigint AS revision,
       coalesce(log.previous_revision, 0)::bigint AS previous_revision,
       coalesce(log.topic = @topic::text, false)::boolean AS has_topic,
       (CASE WHEN log.topic = @topic::text THEN log.payload END)::bytea AS payload
FROM revision LEFT JOIN revision_log AS log ON log.revision > @after_revision::bigint
ORDER BY log.revision;
