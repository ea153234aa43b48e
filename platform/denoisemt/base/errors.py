"""The errors that the command line reports as one message, without a traceback."""

from denoisemt.base.credentials import without_credentials


class InputError(ValueError):
    """A job, a file or an argument has a mistake that the user can fix."""

    def __init__(self, message: object) -> None:
        super().__init__(without_credentials(str(message)))


class TrainingError(RuntimeError):
    """Training started but could not continue."""


class StorageError(OSError):
    """Remote storage did not answer, or refused a request. `filename` is the URI."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"
