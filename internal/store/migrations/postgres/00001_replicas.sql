-- What PostgreSQL has beyond the shared schema. River's tables come from its own migrations.

-- +goose Up

ALTER TABLE jobs
    ADD COLUMN river_job BIGINT,      -- that carries the present attempt
    ADD COLUMN renewed_at TIMESTAMPTZ; -- when the replica that holds the job last said so

CREATE TABLE blob_chunks (
    blob       TEXT NOT NULL,
    number     INTEGER NOT NULL,
    created_at TIMESTAMPTZ NOT NULL DEFAULT now(),
    content    BYTEA NOT NULL,
    PRIMARY KEY (blob, number)
);
-- Measurements hardly compress, and the attempt is slow.
ALTER TABLE blob_chunks ALTER COLUMN content SET STORAGE EXTERNAL;
