"""The first programs in the store."""
