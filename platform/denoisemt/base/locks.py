"""Locking a run's or a sweep's folder, so that only one launch writes to it."""

import logging
import random
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from denoisemt.base.errors import InputError, StorageError, TrainingError
from denoisemt.base.run_folder import RUN_FILE
from denoisemt.base.storage.files import write_text
from denoisemt.base.storage.locations import Location
from denoisemt.base.storage.remote import PARTIAL, Remote

LOCK = ".lock"
RENEWAL_SECONDS = 3.0
LEASE_SECONDS = 30.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunLock:
    """Workers can outlive their launch, so they check that it holds the lock before they write."""

    folder: Location
    token: str

    @property
    def holder(self) -> Location:
        return self.folder / f"{LOCK}-holder"

    def is_held(self) -> bool:
        try:
            return self.holder.read_bytes() == self.token.encode()
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False

    def check(self) -> None:
        if not self.is_held():
            raise TrainingError(f"another launch has taken over {self.folder}")


@contextmanager
def lock_folder(folder: Location, record: str = RUN_FILE, noun: str = "run") -> Iterator[RunLock]:
    """Lock a folder that is new, or that has the file `record`. Any other folder is refused."""
    # The order of these two checks matters: another launch writes its record before other files.
    filled = any(not each.name.startswith((LOCK, PARTIAL)) for each in folder.glob("*"))
    if folder.is_file() or (filled and not (folder / record).exists()):
        raise InputError(f"{folder} exists and is not a {noun}; choose another run.name")
    own = RunLock(folder, uuid4().hex)
    with _file_lock(folder) if isinstance(folder, Path) else _lease(folder, own.token):
        write_text(own.holder, own.token)
        try:
            yield own
        finally:
            with suppress(StorageError):
                if own.is_held():
                    own.holder.unlink()


def _already_locked(folder: Location) -> InputError:
    return InputError(f"another launch is training {folder}; choose another run.name")


@contextmanager
def _file_lock(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise _already_locked(folder) from None
    try:
        for leftover in list(folder.rglob(f"{PARTIAL}*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        lock.release()


@contextmanager
def _lease(folder: Remote, token: str) -> Iterator[None]:
    """Lock remote storage by a lease file. A launch has the lock if its lease is the only one."""
    lease, released = folder / f"{LOCK}-lease-{token}", threading.Event()

    def renew() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with suppress(StorageError):
                write_text(lease, token)

    renewing = threading.Thread(target=renew, daemon=True)
    try:
        while True:
            _wait_for_leases(folder)
            write_text(lease, token)
            if _leases(folder).keys() == {lease}:
                break
            lease.unlink(missing_ok=True)  # another launch wrote its lease at the same time
            time.sleep(random.random())
        renewing.start()
        yield
    finally:
        released.set()
        if renewing.is_alive():
            renewing.join()
        with suppress(StorageError):
            lease.unlink(missing_ok=True)


def _wait_for_leases(folder: Remote) -> None:
    """Wait until every lease has expired, and raise an error if one is renewed meanwhile."""
    clock, announced = folder / f"{LOCK}-clock", False
    first = leases = _leases(folder)
    while leases:
        write_text(clock, "now")  # machines' clocks may differ, so the storage's is used
        now = clock.info().mtime_ns
        for lease, renewed in leases.items():
            if renewed != first.setdefault(lease, renewed):
                raise _already_locked(folder)
            if now - renewed > LEASE_SECONDS * 1e9:
                lease.unlink(missing_ok=True)
            elif not announced:
                log.info("%s is locked; waiting to see if that launch is still running", folder)
                announced = True
        time.sleep(RENEWAL_SECONDS / 3)
        leases = _leases(folder)


def _leases(folder: Remote) -> dict[Remote, int]:
    """Return each lease file with the time of its last renewal."""
    found = {lease: lease.info().mtime_ns for lease in folder.glob(f"{LOCK}-lease-*")}
    return {lease: renewed for lease, renewed in found.items() if renewed is not None}
