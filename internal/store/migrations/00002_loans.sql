-- +goose Up

-- An unfinished job may read columns from a dataset's blob, which then stays until both are gone.
CREATE TABLE loans (
    job     TEXT PRIMARY KEY,
    blob    TEXT NOT NULL,
    sources TEXT NOT NULL -- for each of the job's columns, the blob's that it is, or -1 if it is in the job's own input
);
CREATE INDEX loans_by_blob ON loans (blob);
CREATE INDEX datasets_by_content ON datasets (content);
