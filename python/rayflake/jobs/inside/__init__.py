"""Getting inside a job that runs: a shell, the dashboard, and what Ray knows of why it stands still."""
