"""Running a job, on a cluster of its own or on one that is up, and telling how it is doing."""
