-- name: InsertSessions :many
-- Inserts a batch of authorized sessions with their audit events, and increments their owners' counts, in one commit.
-- Returns one row for each input. Its outcome is the first of these that applies:
--   stale          the revision has changed since authorization, or the caller's cached token is revoked
--   limit_reached  the owner already has session_limit active sessions
--   duplicate      the request ID belongs to an existing session
--   created        the row was inserted
-- If concurrent inserts together exceed an owner's limit, the constraint within_session_limit fails the statement.
WITH requested AS (
    SELECT unnest(@revisions::bigint[]) AS revision,
           unnest(@cached_token_hashes::bytea[]) AS cached_token_hash,
           unnest(@statuses::text[])::status AS status,
           unnest(@group_ids::bigint[]) AS group_id,
           unnest(@project_ids::bigint[]) AS project_id,
           unnest(@project_paths::text[]) AS project_path,
           unnest(@consumer_ids::bigint[]) AS consumer_id,
           unnest(@flow_ids::bigint[]) AS flow_id,
           unnest(@flow_names::text[]) AS flow_name,
           unnest(@flow_versions::text[]) AS flow_version,
           unnest(@runners::text[])::runner AS runner,
           unnest(@owner_ids::bigint[]) AS owner_id,
           unnest(@owner_usernames::text[]) AS owner_username,
           unnest(@account_ids::bigint[]) AS account_id,
           unnest(@account_usernames::text[]) AS account_username,
           unnest(@started_by::text[]) AS started_by,
           unnest(@sources::text[])::source AS source,
           unnest(@request_ids::text[]) AS request_id,
           unnest(@goals::text[]) AS goal,
           unnest(@token_ids::text[]) AS token_id,
           unnest(@token_levels::integer[]) AS token_level,
           unnest(@token_expiries::timestamptz[]) AS token_expires_at
), checked AS (
    SELECT requested.*,
           CASE
               WHEN requested.revision <> (SELECT number FROM revision FOR SHARE) THEN 'stale'
               WHEN requested.cached_token_hash IS NOT NULL
                   AND (SELECT revoked_at IS NULL FROM tokens WHERE hash = requested.cached_token_hash) IS NOT TRUE
                   THEN 'stale'
               WHEN (SELECT active FROM session_counts WHERE owner_id = requested.owner_id) >= @session_limit::integer
                   THEN 'limit_reached'
           END AS rejection
    FROM requested
), inserted AS (
    INSERT INTO sessions (
        status, group_id, project_id, project_path, consumer_id, flow_id, flow_name, flow_version, runner,
        owner_id, owner_username, account_id, account_username, started_by, source, request_id, goal,
        token_id, token_level, token_expires_at
    )
    SELECT status, group_id, project_id, project_path, consumer_id, flow_id, flow_name, flow_version, runner,
           owner_id, owner_username, account_id, account_username, started_by, source, request_id, goal,
           token_id, token_level, token_expires_at
    FROM checked
    WHERE rejection IS NULL
    ORDER BY owner_id, started_by, request_id -- every replica locks in the same order, which prevents deadlocks
    ON CONFLICT (owner_id, started_by, request_id) WHERE request_id <> '' DO NOTHING
    RETURNING id, token_id, project_id, project_path, flow_name, flow_version, source,
              owner_id, owner_username, account_id, account_username, started_by
), updated_counts AS (
    INSERT INTO session_counts (owner_id, active, allowed)
    SELECT owner_id, count(*), @session_limit::integer FROM inserted GROUP BY owner_id ORDER BY owner_id
    ON CONFLICT (owner_id) DO UPDATE SET active = session_counts.active + excluded.active, allowed = excluded.allowed
), inserted_events AS (
    INSERT INTO audit_events (
        action, actor, user_id, username, service, account_id, account_username, project_id, project_path,
        session_id, detail
    )
    SELECT 'session.started', CASE started_by WHEN '' THEN 'user:' || owner_username ELSE 'service:' || started_by END,
           owner_id, owner_username, started_by, account_id, account_username, project_id, project_path,
           id, flow_name || ' ' || flow_version || ' over ' || source
    FROM inserted
)
SELECT checked.token_id::text AS token_id,
       coalesce(checked.rejection, CASE WHEN inserted.id IS NULL THEN 'duplicate' ELSE 'created' END)::text AS outcome,
       coalesce(inserted.id, 0)::bigint AS id,
       now()::timestamptz AS created_at
FROM checked LEFT JOIN inserted ON inserted.token_id = checked.token_id;

-- name: GetSessionByRequestID :one
SELECT * FROM sessions WHERE owner_id = $1 AND started_by = $2 AND request_id = $3 AND request_id <> '';

-- name: HasRecentServiceRequest :one
-- Reports whether one of the latest 10,000 sessions of a service has request_id. No index serves this without an owner.
SELECT EXISTS (
    SELECT FROM (SELECT s.request_id FROM sessions AS s WHERE s.started_by = @started_by AND s.started_by <> ''
                 ORDER BY s.id DESC LIMIT 10000) AS recent
    WHERE recent.request_id = @request_id::text);

-- name: CountActiveSessions :one
SELECT coalesce((SELECT active FROM session_counts WHERE owner_id = $1), 0)::integer;
