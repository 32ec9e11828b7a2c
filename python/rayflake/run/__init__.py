"""Running a project's image on this machine, with the project's folder in place of its code."""
