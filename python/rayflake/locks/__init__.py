"""Reading and renewing a project's locks. Each tool has a folder."""
