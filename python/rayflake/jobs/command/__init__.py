"""What a job's command will run, read before anything is built."""
