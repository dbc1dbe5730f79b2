-- +goose Up

-- Lets the console lift exactly the halt that it displayed, and not a later halt with the same target.
ALTER TABLE halts ADD COLUMN id bigint NOT NULL GENERATED ALWAYS AS IDENTITY;
