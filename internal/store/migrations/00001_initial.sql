-- Written in the SQL that SQLite and PostgreSQL share. Times are microseconds since 1970.

-- +goose Up

-- Every fit and every change to a model takes the next ticket, which orders them without trusting a clock.
CREATE TABLE tickets (last_ticket BIGINT NOT NULL);
INSERT INTO tickets (last_ticket) VALUES (0);

CREATE TABLE blobs (
    id      TEXT PRIMARY KEY,
    size    BIGINT NOT NULL,
    content BYTEA -- NULL if it is in bulk storage
);

CREATE TABLE jobs (
    id              TEXT PRIMARY KEY,
    ticket          BIGINT NOT NULL UNIQUE,
    kind            TEXT NOT NULL,
    name            TEXT NOT NULL, -- empty if the model is not to be stored
    promote         BOOLEAN NOT NULL,
    used            TEXT NOT NULL,
    idempotency_key TEXT UNIQUE,
    fingerprint     TEXT NOT NULL,
    status          TEXT NOT NULL,
    attempt         INTEGER NOT NULL DEFAULT 1, -- rises each time the job goes back to the queue
    crashes         INTEGER NOT NULL DEFAULT 0, -- of processes that were running it
    input_bytes     BIGINT NOT NULL,
    memory_bytes    BIGINT NOT NULL,            -- that the fit is expected to need
    created_at      BIGINT NOT NULL,
    started_at      BIGINT,
    finished_at     BIGINT,
    progress        TEXT,
    failure         TEXT,
    input           TEXT,  -- a blob, freed when the job ends; empty for a fit without data
    options         BYTEA, -- until the job ends
    result          TEXT   -- last, so that a listing does not read through it
);
CREATE INDEX jobs_by_status ON jobs (status, ticket, input_bytes);
CREATE INDEX jobs_by_finish ON jobs (finished_at);

-- A row outlives its versions, so that no version number is used twice.
CREATE TABLE models (
    name            TEXT PRIMARY KEY,
    last_version    BIGINT NOT NULL,
    current_version BIGINT,
    current_ticket  BIGINT NOT NULL DEFAULT 0,
    changed_ticket  BIGINT NOT NULL DEFAULT 0 -- tells replicas what to load afresh
);
CREATE INDEX models_by_change ON models (changed_ticket);

CREATE TABLE model_versions (
    name       TEXT NOT NULL REFERENCES models (name),
    version    BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    job_id     TEXT NOT NULL, -- empty for an upload
    created_at BIGINT NOT NULL,
    document   TEXT NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE datasets (
    name         TEXT PRIMARY KEY,
    content      TEXT NOT NULL, -- a blob
    row_count    BIGINT NOT NULL,
    width        BIGINT NOT NULL,
    column_names TEXT NOT NULL,
    created_at   BIGINT NOT NULL
);
