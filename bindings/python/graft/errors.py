"""What Graft raises."""


class Error(Exception):
    """A model, a name or a setting is bad, or a file cannot be read or written. The message says which."""


class RuleError(Error):
    """A rule file cannot be read or compiled. The message is the compiler's."""
