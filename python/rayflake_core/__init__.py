"""What the CLI, the builders and the node's commands share. It needs no library."""
