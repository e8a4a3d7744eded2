-- +goose Up

-- Moves latentd's jobs out of River's default queue, which another application may use, even with the kind 'fit'.
UPDATE river_job SET queue = 'latentd', kind = 'latentd_fit'
FROM jobs
WHERE river_job.id = jobs.river_job AND river_job.kind = 'fit' AND river_job.args ->> 'job' = jobs.id;
