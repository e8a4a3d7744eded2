-- +goose Up

ALTER TABLE monitor_entities ALTER COLUMN entity_id TYPE BIGINT;
ALTER TABLE monitor_snapshots ALTER COLUMN entity_id TYPE BIGINT, ALTER COLUMN content SET STORAGE EXTERNAL;
ALTER TABLE monitor_models ALTER COLUMN entity_id TYPE BIGINT;
ALTER TABLE monitor_segments ALTER COLUMN content SET STORAGE EXTERNAL;
-- A head is created empty and then updated constantly. Free space in its page lets an update skip the indexes.
ALTER TABLE monitor_heads ALTER COLUMN entity_id TYPE BIGINT, SET (fillfactor = 10);

ALTER TABLE monitor_incidents ALTER COLUMN sequence TYPE BIGINT;
ALTER TABLE monitor_incidents ALTER COLUMN sequence ADD GENERATED ALWAYS AS IDENTITY;
ALTER TABLE monitor_notifications ALTER COLUMN sequence TYPE BIGINT;
ALTER TABLE monitor_notifications ALTER COLUMN sequence ADD GENERATED ALWAYS AS IDENTITY;

CREATE TABLE monitor_leases (
    name       TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL
);
