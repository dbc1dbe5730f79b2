-- InsertSessions and UpdateSessionStatuses insert the audit events of a session's status changes.

-- name: InsertAuditEvents :copyfrom
INSERT INTO audit_events (action, actor, user_id, username, service, project_id, project_path, detail, group_ids)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9);

-- name: InsertRunAuditEvent :execrows
-- Records an action that a job is about to perform. Inserts nothing if the run with token_id has ended.
INSERT INTO audit_events (
    action, actor, user_id, username, service, account_id, account_username, project_id, project_path, session_id, detail
)
SELECT @action::text, 'job', owner_id, owner_username, started_by, account_id, account_username,
       project_id, project_path, id, @detail::text
FROM sessions
WHERE sessions.id = @session_id AND token_id = @token_id AND status IN ('running', 'tool_call_approval_required');

-- name: ListAuditEvents :many
-- Needs a custom plan, which removes the unset filters. Each branch reads one index in ID order, which a disjunction of
-- user_id and actor_id would prevent.
WITH filtered AS NOT MATERIALIZED (
    SELECT e.id, e.user_id, e.actor_id FROM audit_events AS e
    WHERE e.id >= @first_id::bigint AND e.id < @before_id::bigint
      AND (sqlc.narg(since)::timestamptz IS NULL OR e.happened_at >= sqlc.narg(since))
      AND (sqlc.narg(until)::timestamptz IS NULL OR e.happened_at < sqlc.narg(until))
      AND (@account_id::bigint = 0 OR e.account_id = @account_id)
      AND (@project_id::bigint = 0 OR e.project_id = @project_id)
      AND (@group_id::bigint = 0 OR e.project_id = ANY (@group_project_ids::bigint[])
           OR e.group_ids @> ARRAY[@group_id::bigint])
      AND (@session_id::bigint = 0 OR e.session_id = @session_id)
      AND (@action::text = '' OR e.action = @action)
      AND (@actor::text = '' OR split_part(lower(e.actor), ':', -1) = split_part(lower(@actor), ':', -1))
      AND (strpos(@actor::text, ':') = 0 OR starts_with(e.actor, split_part(lower(@actor), ':', 1) || ':'))
), page AS (
    (SELECT f.id FROM filtered AS f WHERE @user_id::bigint = 0 OR f.user_id = @user_id
     ORDER BY f.id DESC LIMIT @max_rows::integer)
    UNION
    (SELECT f.id FROM filtered AS f WHERE @user_id::bigint <> 0 AND f.actor_id = @user_id
     ORDER BY f.id DESC LIMIT @max_rows::integer)
)
SELECT * FROM audit_events
WHERE audit_events.id = ANY (ARRAY(SELECT page.id FROM page ORDER BY page.id DESC LIMIT @max_rows::integer))
ORDER BY audit_events.id DESC;

-- name: ListGroupAuditEvents :many
-- Is ListAuditEvents with only a group and a time range. It reads one index entry for each project, and then one page
-- of only the projects whose latest event can be on the page. BETWEEN keeps project_id in the sort order, which prevents
-- a scan of the primary key.
WITH in_range AS NOT MATERIALIZED (
    SELECT e.id, e.project_id, e.group_ids FROM audit_events AS e
    WHERE e.id >= @first_id::bigint AND e.id < @before_id::bigint
      AND (sqlc.narg(since)::timestamptz IS NULL OR e.happened_at >= sqlc.narg(since))
      AND (sqlc.narg(until)::timestamptz IS NULL OR e.happened_at < sqlc.narg(until))
), recent_projects AS (
    SELECT project.id FROM (SELECT unnest(@project_ids::bigint[]) AS id) AS project, LATERAL (
        SELECT r.id FROM in_range AS r WHERE r.project_id BETWEEN project.id AND project.id
        ORDER BY r.project_id DESC, r.id DESC LIMIT 1
    ) AS latest
    ORDER BY latest.id DESC LIMIT @max_rows::integer
), page AS (
    SELECT latest.id FROM recent_projects AS project, LATERAL (
        SELECT r.id FROM in_range AS r WHERE r.project_id BETWEEN project.id AND project.id
        ORDER BY r.project_id DESC, r.id DESC LIMIT @max_rows::integer
    ) AS latest
    UNION ALL
    SELECT r.id FROM in_range AS r WHERE r.group_ids @> ARRAY[@group_id::bigint]
)
SELECT * FROM audit_events
WHERE audit_events.id = ANY (ARRAY(SELECT page.id FROM page ORDER BY page.id DESC LIMIT @max_rows::integer))
ORDER BY audit_events.id DESC;

-- name: GetFirstAuditEventID :one
-- Returns the lowest ID of the events at or after since, or 0. happened_at is the start of a transaction, so ID order
-- and time order differ by at most the longest transaction timeout. "+ 0" prevents a scan of the primary key.
SELECT coalesce(min(e.id + 0), 0)::bigint FROM audit_events AS e
WHERE e.happened_at >= @since::timestamptz AND e.happened_at <= interval '5 minutes' + (
    SELECT min(earliest.happened_at) FROM audit_events AS earliest WHERE earliest.happened_at >= @since::timestamptz);

-- name: GetLastAuditEventID :one
-- Returns the highest ID of the events before until, or 0. See GetFirstAuditEventID.
SELECT coalesce(max(e.id + 0), 0)::bigint FROM audit_events AS e
WHERE e.happened_at < @until::timestamptz AND e.happened_at >= interval '-5 minutes' + (
    SELECT max(latest.happened_at) FROM audit_events AS latest WHERE latest.happened_at < @until::timestamptz);

-- name: FindRecordedAccount :one
-- Returns the ID of the user, or else of the service account, that last had username. The other ID is 0. Open sessions
-- are searched too, because their events are not in the indexes of names.
(SELECT e.user_id, 0::bigint AS account_id FROM audit_events AS e
 WHERE lower(e.username) = lower(@username::text) AND (e.action = 'session.ended' OR e.session_id = 0)
 ORDER BY e.id DESC LIMIT 1)
UNION ALL
(SELECT 0, e.account_id FROM audit_events AS e
 WHERE lower(e.account_username) = lower(@username::text) AND (e.action = 'session.ended' OR e.session_id = 0)
 ORDER BY e.id DESC LIMIT 1)
UNION ALL
SELECT CASE WHEN lower(s.owner_username) = lower(@username::text) THEN s.owner_id ELSE 0 END,
       CASE WHEN lower(s.owner_username) = lower(@username::text) THEN 0 ELSE s.account_id END
FROM sessions AS s
WHERE lower(@username::text) IN (lower(s.owner_username), lower(s.account_username))
  AND (s.status = 'created' OR s.status IN ('running', 'tool_call_approval_required') OR s.pending_id <> 0)
LIMIT 1;

-- name: FindRecordedProjectID :one
-- Returns the ID of the project that last had path. See FindRecordedAccount.
(SELECT e.project_id FROM audit_events AS e
 WHERE lower(e.project_path) = lower(@path::text) AND (e.action = 'session.ended' OR e.session_id = 0)
 ORDER BY e.id DESC LIMIT 1)
UNION ALL
SELECT s.project_id FROM sessions AS s
WHERE lower(s.project_path) = lower(@path::text)
  AND (s.status = 'created' OR s.status IN ('running', 'tool_call_approval_required') OR s.pending_id <> 0)
LIMIT 1;

-- name: ListSessionEvents :many
SELECT happened_at, action, actor, detail FROM audit_events WHERE session_id = $1 ORDER BY id DESC LIMIT $2;

-- name: CountStartsByHour :many
-- Reads audit_events because it has an index on time, and sessions does not.
SELECT date_bin('1 hour', happened_at, 'epoch')::timestamptz AS hour, count(*) AS starts
FROM audit_events WHERE happened_at >= @since AND action = 'session.started' GROUP BY 1;
