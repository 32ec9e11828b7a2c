"""The `rayflake` command. Its flags and JSON are the interface; every module here is private."""
