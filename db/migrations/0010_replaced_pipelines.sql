-- +goose Up

-- The last pipeline of the launch that GitLab auto-canceled before its job started, or 0.
ALTER TABLE launches ADD COLUMN replaced_pipeline_id bigint NOT NULL DEFAULT 0;
