-- +goose Up

-- The time that an unfinished job has run, summed over its attempts. It is updated every second, so it is not a column
-- of jobs, whose rows hold the options and can be megabytes long.
CREATE TABLE job_run_times (
    job          TEXT PRIMARY KEY,
    microseconds BIGINT NOT NULL
);

-- Jobs that failed with the code "crashed" and that no process has counted in its metrics yet.
CREATE TABLE uncounted_crashes (job TEXT PRIMARY KEY);
