"""The actor that knows which runs have workers. It passes on warnings, and the request to stop."""

import asyncio
from typing import Literal

State = Literal["waiting", "training", "released"]


class Monitor:
    """A command has one monitor, for its run or for all of its trials."""

    def __init__(self) -> None:
        self._states: dict[str, State] = {}
        self._changed, self._stopping = asyncio.Condition(), False
        self._warnings: asyncio.Queue[str] = asyncio.Queue()

    async def set_state(self, run: str, state: State) -> None:
        async with self._changed:
            self._states[run] = state
            self._changed.notify_all()

    async def train(self, run: str) -> bool:
        """Rank zero calls this. Return true if it is to stop, or false when the run has ended."""
        await self.set_state(run, "training")
        async with self._changed:
            await self._changed.wait_for(lambda: self._stopping or self._states[run] != "training")
        return self._stopping

    async def stop(self) -> None:
        """Return when no run has a step that it has not saved."""
        async with self._changed:
            self._stopping = True
            self._changed.notify_all()
            await self._changed.wait_for(lambda: "training" not in self._states.values())

    async def is_any_waiting(self) -> bool:
        return "waiting" in self._states.values()

    async def warn(self, text: str) -> None:
        self._warnings.put_nowait(text)

    async def next_warning(self) -> str:
        return await self._warnings.get()
