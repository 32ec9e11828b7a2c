"""Requirements files, and pip's settings."""
