-- An exchange is a question that ended a run, or a tool call that needs approval, together with its answer.

-- name: InsertExchange :one
INSERT INTO exchanges (session_id, token_id, status, question, tool) VALUES ($1, $2, $3, $4, $5) RETURNING id;

-- name: AnswerExchange :exec
UPDATE exchanges SET answered = true, approved = $2, answer = $3 WHERE id = $1;

-- name: ListQuestionExchanges :many
-- Returns a session's latest 200 exchanges other than tool approvals, oldest first.
SELECT status, question, approved, answer FROM exchanges
WHERE id IN (SELECT latest.id FROM exchanges AS latest WHERE latest.session_id = $1 AND latest.tool = ''
             ORDER BY latest.id DESC LIMIT 200)
ORDER BY id;

-- name: ListLatestExchanges :many
-- Returns a session's exchanges, newest first, with the first max_characters characters of each text.
SELECT status, tool, approved,
       left(question, @max_characters::integer)::text AS question,
       left(answer, @max_characters::integer)::text AS answer
FROM exchanges WHERE session_id = @session_id ORDER BY id DESC LIMIT @max_rows;

-- name: HasExchange :one
-- Reports whether the run with token_id asked a question that put the session in the given status.
SELECT EXISTS (SELECT FROM exchanges WHERE session_id = $1 AND token_id = $2 AND status = $3);

-- name: GetUnusedApproval :one
-- Returns the approval request for one tool call of one run. The column question holds the call's arguments.
SELECT id, answered, approved, answer FROM exchanges
WHERE session_id = $1 AND token_id = $2 AND tool = $3 AND question = $4 AND NOT used;

-- name: MarkApprovalUsed :exec
UPDATE exchanges SET used = true WHERE id = $1;
