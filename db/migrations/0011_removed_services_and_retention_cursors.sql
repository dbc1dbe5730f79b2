-- +goose Up

-- How many services with each name have been removed. It is the generation of the next service with that name.
CREATE TABLE removed_services (
    name          text PRIMARY KEY,
    removal_count integer NOT NULL
);
INSERT INTO removed_services (name, removal_count)
SELECT name, 1 FROM (
    SELECT started_by AS name FROM sessions WHERE started_by <> ''
    UNION
    SELECT service FROM tokens WHERE service <> ''
) AS recorded
WHERE name NOT IN (SELECT key FROM directory_entries WHERE kind = 'service');

-- The ID after which the next retention job continues in each table.
CREATE TABLE retention_cursors (
    table_name text PRIMARY KEY,
    after_id   bigint NOT NULL
);
