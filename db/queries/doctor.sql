-- name: DescribeDatabase :one
SELECT current_setting('server_version')::text AS version,
       (current_setting('transaction_read_only') = 'on')::boolean AS read_only,
       (current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off')::boolean AS durable,
       (to_regclass('signing_keys') IS NOT NULL)::boolean AS migrated;
