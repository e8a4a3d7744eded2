-- +goose Up

-- TRUE for an explicit promote=true. An unfinished job of schema 2 was accepted without promotion checks, so it skips them.
ALTER TABLE jobs ADD COLUMN force_promotion BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE jobs SET force_promotion = promote WHERE finished_at IS NULL;

-- What the promotion checks compare, as JSON. NULL for a version of schema 2, whose document is decoded instead.
ALTER TABLE model_versions ADD COLUMN summary TEXT;

-- The outcome of each PUT that had an Idempotency-Key.
CREATE TABLE put_replies (
    idempotency_key TEXT PRIMARY KEY,
    fingerprint     TEXT NOT NULL,
    created_at      BIGINT NOT NULL,
    reply           TEXT NOT NULL
);
CREATE INDEX put_replies_by_creation ON put_replies (created_at);

-- The jobs whose result still contains the document of a deleted version.
CREATE TABLE pending_purges (job_id TEXT PRIMARY KEY);
INSERT INTO pending_purges (job_id)
    SELECT id FROM jobs WHERE status = 'succeeded' AND name <> ''
    EXCEPT SELECT job_id FROM model_versions;
