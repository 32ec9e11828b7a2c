"""What runs on the nodes. It is copied to each job's folder, and imports nothing of the CLI."""
