-- +goose Up

-- The state of a session's log. Its row lock serializes the appends. An offset counts all bytes that were ever
-- appended, so it stays valid when the middle of the log is deleted.
CREATE TABLE session_logs (
    session_id        bigint PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    end_offset        bigint NOT NULL DEFAULT 0,
    last_chunk_offset bigint NOT NULL DEFAULT 0,
    pruned_offset     bigint NOT NULL DEFAULT 0, -- the middle of the log has been deleted up to here
    streams           jsonb NOT NULL DEFAULT '[]' -- how much each writer has sent, which identifies a repeated append
) WITH (fillfactor = 70);

CREATE TABLE session_log_chunks (
    session_id   bigint NOT NULL REFERENCES session_logs ON DELETE CASCADE,
    start_offset bigint NOT NULL,
    content      bytea NOT NULL, -- UTF-8, in whatever encoding the database has
    PRIMARY KEY (session_id, start_offset)
);

-- A question ends its run, whose token can append to the log for a short time after that.
ALTER TABLE exchanges ADD COLUMN asked_at timestamptz NOT NULL DEFAULT 'epoch';
ALTER TABLE exchanges ALTER COLUMN asked_at SET DEFAULT now();
