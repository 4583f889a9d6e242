"""The errors and warnings that amlfast raises."""


class AmlfastError(Exception):
    """The base of every error. Its message says where, what, and what to do next."""


class OptionError(AmlfastError, ValueError):
    """An argument is of the wrong kind or out of range, or a needed one was not given."""


class SchemaError(AmlfastError, ValueError):
    """A schema is malformed, asks for a check that is not enforced, or does not fit the file."""


class SourceError(AmlfastError):
    """An input is missing, damaged, ambiguous or past a limit."""


class DataError(AmlfastError):
    """The input was read, but its rows cannot support an honest result."""


class OutputError(AmlfastError):
    """An output could not be written. Whatever stood at its path is intact."""


class VerificationError(AmlfastError):
    """A saved sample differs from its manifest, or from what its source gives now."""


class AmlfastWarning(UserWarning):
    """The base of every warning."""


class RejectedRowsWarning(AmlfastWarning):
    """Some rows failed their checks and were skipped."""


class ShortClassWarning(AmlfastWarning):
    """A class has fewer rows than were asked for."""


class SlowBackendWarning(AmlfastWarning):
    """The pure-Python engine is doing work that the Rust core would do far sooner."""
