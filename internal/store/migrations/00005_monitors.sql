-- An INTEGER PRIMARY KEY is SQLite's 64-bit rowid. postgres/00003_monitors.sql widens these columns.

-- +goose Up

CREATE TABLE monitor_definitions (
    id            BIGINT PRIMARY KEY,
    name          TEXT UNIQUE, -- NULL from its deletion until its entities are removed
    revision      BIGINT NOT NULL,
    entity_count  BIGINT NOT NULL DEFAULT 0,
    source_cursor BIGINT,
    source_error  TEXT NOT NULL DEFAULT '',
    content       TEXT NOT NULL
);

-- Entity ids are consecutive, so that the entities of one collector share pages.
CREATE TABLE monitor_entity_ids (last_id BIGINT NOT NULL);
INSERT INTO monitor_entity_ids (last_id) VALUES (0);

CREATE TABLE monitor_entities (
    entity_id  INTEGER PRIMARY KEY,
    monitor_id BIGINT NOT NULL,
    labels     TEXT NOT NULL,
    UNIQUE (monitor_id, labels)
);

-- The one row that every write to an entity updates, and locks. No index may cover a column that changes.
CREATE TABLE monitor_heads (
    entity_id   INTEGER PRIMARY KEY,
    monitor_id  BIGINT NOT NULL,
    version     BIGINT NOT NULL DEFAULT 0,
    status      BIGINT NOT NULL DEFAULT 0,
    seen_at     BIGINT NOT NULL,
    stale_after BIGINT NOT NULL DEFAULT 0, -- 0 if the sampling interval is unknown
    score       DOUBLE PRECISION NOT NULL DEFAULT -1,
    content     BYTEA
);
CREATE INDEX monitor_heads_by_monitor ON monitor_heads (monitor_id, entity_id);

-- The observation log, except for the newest rows, which are in the head. These times are in nanoseconds.
CREATE TABLE monitor_segments (
    entity_id  BIGINT NOT NULL,
    last_time  BIGINT NOT NULL,
    end_row    BIGINT NOT NULL,
    content    BYTEA NOT NULL,
    PRIMARY KEY (entity_id, last_time)
);

CREATE TABLE monitor_snapshots (entity_id INTEGER PRIMARY KEY, content BYTEA NOT NULL);
CREATE TABLE monitor_models (entity_id INTEGER PRIMARY KEY, content BYTEA NOT NULL);

CREATE TABLE monitor_incidents (
    sequence   INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    monitor    TEXT NOT NULL,
    entity_id  BIGINT NOT NULL,
    status     TEXT NOT NULL,
    end_time   BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    feedback   TEXT NOT NULL DEFAULT '',
    content    TEXT NOT NULL
);
CREATE INDEX monitor_incidents_by_entity ON monitor_incidents (entity_id, status);
CREATE INDEX monitor_incidents_by_monitor ON monitor_incidents (monitor, sequence);
CREATE INDEX monitor_incidents_by_status ON monitor_incidents (status, sequence);

-- The outbox has a row for each destination, because sequence numbers do not commit in order on PostgreSQL.
CREATE TABLE monitor_notifications (
    sequence    INTEGER PRIMARY KEY,
    destination TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    content     TEXT NOT NULL
);
CREATE INDEX monitor_notifications_by_destination ON monitor_notifications (destination, sequence);
