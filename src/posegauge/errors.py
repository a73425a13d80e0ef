"""The one exception that users are meant to see."""

import errno
from os import PathLike, fspath


class InputError(ValueError):
    """Input that cannot be used. The message names the source, the place, the cause and the remedy."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str, *, place: str = "") -> None:
        self.source, self.cause, self.remedy = fspath(source), cause, remedy
        self.where = f"{source}, {place}" if place else str(source)
        super().__init__(f"{self.where}: {cause}. {remedy}.")


def system_refusal(error: OSError, source: str | PathLike[str]) -> InputError:
    """`source` is named where the system names no file."""
    cause = (error.strerror or str(error)).lower()
    remedy = "Make room on the disk" if error.errno == errno.ENOSPC else "Check the path and its permissions"
    return InputError(error.filename or source, cause, remedy)
