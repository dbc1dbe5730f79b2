-- A launch tracks the GitLab CI pipeline of one run.

-- name: InsertLaunchesForQueuedRuns :exec
INSERT INTO launches (session_id, run)
SELECT id, answers FROM sessions
WHERE status = 'created' AND runner = 'gitlab_ci'
  AND NOT EXISTS (SELECT FROM launches WHERE session_id = sessions.id AND run = sessions.answers)
ORDER BY id
ON CONFLICT DO NOTHING;

-- name: ClaimDueLaunches :many
-- Returns the launches whose due_at has passed or whose run has just ended. Each becomes due again in 30 seconds, in
-- case its reconciliation job is lost.
WITH due AS (
    SELECT launches.id, state.run_over
    FROM launches
    JOIN sessions ON sessions.id = launches.session_id,
    LATERAL (
        SELECT answers <> run OR status NOT IN ('created', 'running', 'tool_call_approval_required') AS run_over
    ) AS state
    WHERE due_at IS NOT NULL AND (due_at <= now() OR (state.run_over AND NOT launches.run_over))
    ORDER BY due_at
    LIMIT 500
    FOR UPDATE OF launches SKIP LOCKED
)
UPDATE launches SET due_at = now() + interval '30 seconds', run_over = due.run_over
FROM due WHERE launches.id = due.id
RETURNING launches.id;

-- name: GetLaunch :one
-- Returns a launch with the state of its session, the database time, and the session's latest pipeline.
SELECT sqlc.embed(launches),
       sessions.status, sessions.end_reason, sessions.answers AS latest_run, sessions.touched_at,
       now()::timestamptz AS now,
       (SELECT coalesce(max(greatest(pipeline_id, replaced_pipeline_id)), 0) FROM launches AS sibling
        WHERE sibling.session_id = launches.session_id)::bigint AS last_pipeline_id
FROM launches JOIN sessions ON sessions.id = launches.session_id
WHERE launches.id = $1;

-- name: BeginLaunchAttempt :execrows
-- Records an attempt to create the pipeline, and blocks the next attempt for as long as GitLab might complete this one.
UPDATE launches SET tries = tries + 1, try_after = now() + interval '90 seconds', project_id = @project_id
WHERE id = @id AND tries = @tries AND try_after <= now() AND pipeline_id = 0;

-- name: EndLaunchAttempt :exec
UPDATE launches SET try_after = now() + make_interval(secs => @delay_seconds::float) WHERE id = @id;

-- name: RevertLaunchAttempt :exec
-- Undoes BeginLaunchAttempt for an attempt that certainly created no pipeline.
UPDATE launches SET tries = tries - 1, try_after = now() WHERE id = @id AND tries = @tries;

-- name: RecordPipeline :exec
WITH launch AS (
    UPDATE launches SET pipeline_id = @pipeline_id
    WHERE launches.id = @id AND pipeline_id = 0 AND replaced_pipeline_id < @pipeline_id
    RETURNING session_id, run
)
UPDATE sessions SET job_url = @job_url, updated_at = clock_timestamp()
FROM launch WHERE sessions.id = launch.session_id AND answers = launch.run;

-- name: DiscardPipeline :execrows
-- Detaches a pipeline from a run that is still queued, and restarts the claim timeout of that run. The session is
-- updated first, so that either this statement or a concurrent claim fails.
WITH queued AS (
    UPDATE sessions SET job_url = '', updated_at = clock_timestamp(), touched_at = clock_timestamp()
    FROM launches AS launch
    WHERE launch.id = @id AND launch.pipeline_id = @pipeline_id
      AND sessions.id = launch.session_id AND sessions.answers = launch.run AND sessions.status = 'created'
    RETURNING launch.id, launch.pipeline_id
)
UPDATE launches SET pipeline_id = 0, replaced_pipeline_id = queued.pipeline_id, try_after = now()
FROM queued WHERE launches.id = queued.id AND launches.pipeline_id = queued.pipeline_id;

-- name: ScheduleLaunch :exec
-- Sets the time of the next reconciliation. A null delay_seconds closes the launch.
UPDATE launches SET due_at = now() + make_interval(secs => sqlc.narg(delay_seconds)::float)
WHERE id = @id AND due_at IS NOT NULL;

-- name: GetPipelineID :one
-- Returns the pipeline of one run, or 0 if none is recorded.
SELECT coalesce((SELECT pipeline_id FROM launches WHERE session_id = $1 AND run = $2), 0)::bigint;
