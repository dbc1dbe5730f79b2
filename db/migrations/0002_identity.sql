-- +goose Up

-- The tokens of people and services.
CREATE TABLE tokens (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE, -- SHA-256
    user_id    bigint NOT NULL,       -- 0 for a service
    service    text NOT NULL,         -- in lower case; empty for a person
    scope      text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    revoked_at timestamptz,
    CHECK ((user_id = 0) <> (service = ''))
);
CREATE INDEX tokens_by_user ON tokens (user_id, id);

-- Every key here is published. The newest one whose time has come signs.
CREATE TABLE signing_keys (
    id         text PRIMARY KEY,
    sealed_key bytea NOT NULL, -- PKCS #8 under AES-256-GCM, with a key derived from BROKER_SECRET
    sealed_workflow_key bytea NOT NULL, -- the same, for the RSA key of the Duo Workflow Service's tokens
    created_at timestamptz NOT NULL DEFAULT now(),
    signs_from timestamptz NOT NULL
);

-- One row: who this broker is to the Duo Workflow Service and to Orbit, unless --instance-id says otherwise.
CREATE TABLE instance (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id       text NOT NULL
);
INSERT INTO instance (id) VALUES (gen_random_uuid());
