"""The failures that are reported as one message, without a traceback."""


class InputError(ValueError):
    """A mistake in a job, a file or an argument, which the user can mend."""


class TrainingError(RuntimeError):
    """Training began and could not go on."""


class StorageError(OSError):
    """Remote storage did not answer, or refused. `filename` is the URI."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"
