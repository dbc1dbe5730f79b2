-- +goose Up

-- Without it, a list of failed or stopped sessions reads past all that have finished.
CREATE INDEX sessions_cut_short ON sessions (id) WHERE status IN ('failed', 'stopped');
