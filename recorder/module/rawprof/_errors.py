"""The package's exception."""


class RecordingError(RuntimeError):
    """`rec` could not be found, could not record, or was not running."""

    __module__ = "rawprof"
