-- +goose Up

-- Workers take the oldest run of each owner in round-robin order. The first two columns skip the runs of other workers.
CREATE INDEX sessions_queued_for_workers ON sessions (group_id, flow_id, owner_id, updated_at, id)
    WHERE status = 'created' AND runner = 'worker';

-- The last definition of each version that was removed from its flow, for the sessions that started with it.
CREATE TABLE superseded_versions (
    flow_id       bigint NOT NULL,
    name          text NOT NULL,
    definition    jsonb NOT NULL,
    superseded_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (flow_id, name)
);

-- +goose StatementBegin
CREATE FUNCTION retain_superseded_versions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        DELETE FROM superseded_versions WHERE flow_id = OLD.key::bigint;
    ELSE
        INSERT INTO superseded_versions (flow_id, name, definition)
        SELECT OLD.key::bigint, version ->> 'name', version
        FROM jsonb_path_query(OLD.definition, '$.versions[*] ? (exists(@.name))') AS version
        WHERE NOT NEW.definition -> 'versions' @> jsonb_build_array(jsonb_build_object('name', version -> 'name'))
        ON CONFLICT (flow_id, name) DO UPDATE SET definition = excluded.definition, superseded_at = now();
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

CREATE TRIGGER retain_superseded_versions AFTER UPDATE OR DELETE ON directory_entries
    FOR EACH ROW WHEN (OLD.kind = 'flow') EXECUTE FUNCTION retain_superseded_versions();
