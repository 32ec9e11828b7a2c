"""Files that are sent to a cluster and run there, by its Python. They import nothing of rayflake."""
