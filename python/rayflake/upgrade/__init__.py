"""Moving a project to the stock pins of this rayflake."""
