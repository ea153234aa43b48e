"""Name the cause of a failed attempt to train, and decide whether a restart can help."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass

from ray.exceptions import RayActorError
from ray.train import ControllerError, WorkerGroupError

from denoisemt.base.credentials import one_line, without_credentials
from denoisemt.base.errors import InputError, StorageError, TrainingError

DIED = "a worker or its node died"
LESS_MEMORY = "To use less memory, raise train.accumulation or lower train.batch_size"
# What Gloo and NCCL say when a peer has gone. Their other errors would come again after a restart.
LOST_PEER = (
    "connection reset",
    "connection closed",
    "broken pipe",
    "gloo/transport",
    "distnetworkerror",
    "diststoreerror",
    "ncclremoteerror",
    "remote process exit",
    "communicator was aborted",
    "collective operation timeout",
)


@dataclass(eq=False)
class Failure(Exception):
    """A worker's error as plain text, which Ray can always pickle."""

    event: str
    restart: bool = False
    advice: str = ""
    # When one worker fails, the others often do too. The lowest priority is the likely cause.
    priority: int = 2
    kind: type[Exception] = TrainingError

    def __reduce__(self) -> tuple[object, ...]:
        return Failure, (self.event, self.restart, self.advice, self.priority, self.kind)

    def __str__(self) -> str:
        return self.event

    def then(self, outcome: str = "") -> str:
        """Return the whole message, with what happens next."""
        return ". ".join(filter(None, [self.event + outcome, self.advice]))


def worker_failure(error: Exception, rank: int, setting_up: str | None = None) -> Failure:
    """Describe a worker's exception. `setting_up` names the backend, until it has started."""
    line, name = one_line(error), type(error).__name__
    if isinstance(error, InputError | TrainingError):
        failure = Failure(line, priority=0, kind=type(error))
    elif isinstance(error, StorageError):
        failure = Failure(line, restart=True, priority=3)
    elif setting_up:
        advice = "Check the node's GPU driver and torch build, or set cluster.gpu=false"
        event = f"worker {rank} cannot start {setting_up}: {name}: {line}"
        failure = Failure(event, advice=advice * ("CUDA" in setting_up))
    elif name == "OutOfMemoryError":
        failure = Failure(f"worker {rank} ran out of GPU memory: {line}", advice=LESS_MEMORY)
    elif any(words in f"{name} {error}".lower() for words in LOST_PEER):
        failure = Failure(DIED, True, f"Worker {rank} lost its connection: {line}", priority=4)
    else:
        failure = Failure(f"worker {rank} failed: {name}: {line}")
    failure.add_note(without_credentials("".join(traceback.format_exception(error))))
    return failure


def likely_cause(errors: Iterable[Exception]) -> Failure:
    failures = [each if isinstance(each, Failure) else _death(each) for each in errors]
    return min(failures, key=lambda failure: failure.priority)


def final_failure(error: Exception) -> Failure:
    """Describe what `Trainer.fit` raised."""
    if isinstance(error, WorkerGroupError) and error.worker_failures:
        return likely_cause(error.worker_failures.values())
    cause = error.controller_failure if isinstance(error, ControllerError) else error
    if isinstance(cause, Failure):
        return cause
    if isinstance(error, RayActorError) or "low on memory" in str(error):
        # The controller's placement group outlives it, so new workers might never get a place.
        reason = "was killed for lack of memory" if "low on memory" in str(error) else "died"
        return Failure(f"Ray Train's controller {reason}; the same command resumes")
    cause = getattr(cause, "cause", cause)  # the exception inside a RayTaskError
    return Failure(f"Ray could not run the workers: {type(cause).__name__}: {one_line(cause)}")


def _death(error: Exception) -> Failure:
    text = str(error)
    if "low on memory" in text:
        return Failure(
            "Ray killed a worker because its node ran out of memory", True, LESS_MEMORY, 1
        )
    # Ray cannot tell the kernel's OOM killer from any other signal, and lists it as a cause.
    advice = (
        "The process was killed or crashed. If `dmesg` on its node shows the OOM killer, the node "
        f"ran out of memory. {LESS_MEMORY}"
    )
    return Failure(DIED, True, advice * ("OOM killer" in text), 1)
