"""The one exception that the CLI shows without a traceback."""


class UserError(Exception):
    """A fault that the user can mend. Its text names the file or value, the cause and the fix."""
