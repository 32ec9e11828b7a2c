"""Running a project's own command in its image, and taking what it wrote."""
