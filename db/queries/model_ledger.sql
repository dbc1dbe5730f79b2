-- Every statement that inserts or deletes a reservation runs under one advisory lock, so that all replicas admit
-- requests against the same totals.

-- name: ListSessionSpending :many
SELECT id, cost_microusd, budget_refusal FROM sessions WHERE id = ANY (@ids::bigint[]);

-- name: ListMonthlySpending :many
WITH requested AS (SELECT unnest(@group_ids::bigint[]) AS group_id, unnest(@owner_ids::bigint[]) AS owner_id)
SELECT s.group_id, s.owner_id, s.cost_microusd
FROM requested JOIN monthly_spending AS s ON s.group_id = requested.group_id AND s.owner_id = requested.owner_id
WHERE s.month = date_trunc('month', now() AT TIME ZONE 'UTC')::date;

-- name: ListReservedCosts :many
SELECT group_id, owner_id, session_id, sum(cost_microusd)::bigint AS cost_microusd
FROM model_reservations WHERE group_id = ANY (@group_ids::bigint[])
GROUP BY group_id, owner_id, session_id;

-- name: InsertReservations :exec
INSERT INTO model_reservations (
    id, session_id, group_id, owner_id, model, input_tokens, output_tokens, cost_microusd, expires_at
)
SELECT unnest(@ids::uuid[]), unnest(@session_ids::bigint[]), unnest(@group_ids::bigint[]),
       unnest(@owner_ids::bigint[]), unnest(@models::text[]), unnest(@input_tokens::bigint[]),
       unnest(@output_tokens::bigint[]), unnest(@costs::bigint[]),
       clock_timestamp() + make_interval(secs => @lease_seconds::float8);

-- name: SetBudgetRefusal :exec
UPDATE sessions SET budget_refusal = $2 WHERE id = $1 AND ended_at IS NULL;

-- name: RenewReservations :exec
UPDATE model_reservations SET expires_at = clock_timestamp() + make_interval(secs => @lease_seconds::float8)
WHERE id = ANY (@ids::uuid[]);

-- name: ListExpiredReservations :many
SELECT id, input_tokens, output_tokens, cost_microusd FROM model_reservations WHERE expires_at < now() LIMIT 1000;

-- name: SettleReservations :exec
-- Replaces each reservation that still exists with its charge, and adds that to every total. A reservation whose
-- is_charged is false is only deleted. ids must not contain duplicates.
WITH requested AS (
    SELECT unnest(@ids::uuid[]) AS id,
           unnest(@are_charged::boolean[]) AS is_charged,
           unnest(@are_estimates::boolean[]) AS is_estimate,
           unnest(@input_tokens::bigint[]) AS input_tokens,
           unnest(@cache_read_tokens::bigint[]) AS cache_read_tokens,
           unnest(@cache_write_tokens::bigint[]) AS cache_write_tokens,
           unnest(@output_tokens::bigint[]) AS output_tokens,
           unnest(@costs::bigint[]) AS cost_microusd
), deleted AS (
    DELETE FROM model_reservations AS r WHERE r.id = ANY (@ids::uuid[])
    RETURNING r.id, r.session_id, r.group_id, r.owner_id, r.model
), charges AS (
    SELECT d.session_id, d.group_id, d.owner_id, d.model, q.is_estimate, q.input_tokens, q.cache_read_tokens,
           q.cache_write_tokens, q.output_tokens, q.cost_microusd
    FROM deleted AS d JOIN requested AS q ON q.id = d.id WHERE q.is_charged
), inserted_requests AS (
    INSERT INTO model_requests (
        session_id, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_microusd,
        is_estimate
    )
    SELECT session_id, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_microusd,
           is_estimate
    FROM charges
), updated_sessions AS (
    UPDATE sessions AS s SET
        input_tokens       = s.input_tokens + totals.input_tokens,
        cache_read_tokens  = s.cache_read_tokens + totals.cache_read_tokens,
        cache_write_tokens = s.cache_write_tokens + totals.cache_write_tokens,
        output_tokens      = s.output_tokens + totals.output_tokens,
        cost_microusd      = s.cost_microusd + totals.cost_microusd,
        models             = CASE WHEN s.models @> totals.models THEN s.models
                                  ELSE ARRAY(SELECT DISTINCT unnest(s.models || totals.models)) END
    FROM (
        SELECT session_id, array_agg(model) AS models, sum(input_tokens)::bigint AS input_tokens,
               sum(cache_read_tokens)::bigint AS cache_read_tokens,
               sum(cache_write_tokens)::bigint AS cache_write_tokens,
               sum(output_tokens)::bigint AS output_tokens, sum(cost_microusd)::bigint AS cost_microusd
        FROM charges GROUP BY session_id
        ORDER BY session_id -- the order in which UpdateSessionStatuses locks
    ) AS totals
    WHERE s.id = totals.session_id
), updated_days AS (
    INSERT INTO daily_model_usage AS d (
        day, project_id, owner_id, flow_id, model, group_id, project_path, owner_username, flow_name, session_count,
        request_count, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_microusd
    )
    SELECT (now() AT TIME ZONE 'UTC')::date, s.project_id, s.owner_id, s.flow_id, c.model, max(c.group_id),
           max(s.project_path), max(s.owner_username), max(s.flow_name),
           count(DISTINCT s.id) FILTER (WHERE c.model <> ALL (s.models)), count(*), sum(c.input_tokens),
           sum(c.cache_read_tokens), sum(c.cache_write_tokens), sum(c.output_tokens), sum(c.cost_microusd)
    FROM charges AS c JOIN sessions AS s ON s.id = c.session_id
    GROUP BY s.project_id, s.owner_id, s.flow_id, c.model
    ON CONFLICT (day, project_id, owner_id, flow_id, model) DO UPDATE SET
        session_count      = d.session_count + excluded.session_count,
        request_count      = d.request_count + excluded.request_count,
        input_tokens       = d.input_tokens + excluded.input_tokens,
        cache_read_tokens  = d.cache_read_tokens + excluded.cache_read_tokens,
        cache_write_tokens = d.cache_write_tokens + excluded.cache_write_tokens,
        output_tokens      = d.output_tokens + excluded.output_tokens,
        cost_microusd      = d.cost_microusd + excluded.cost_microusd
)
INSERT INTO monthly_spending AS m (group_id, month, owner_id, cost_microusd)
SELECT group_id, date_trunc('month', now() AT TIME ZONE 'UTC')::date, coalesce(owner_id, 0), sum(cost_microusd)
FROM charges GROUP BY group_id, ROLLUP (owner_id)
ON CONFLICT (group_id, month, owner_id) DO UPDATE SET cost_microusd = m.cost_microusd + excluded.cost_microusd;
