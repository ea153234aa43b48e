"""The actor that carries a trial's results to Ray Tune, and Tune's decisions back."""

import asyncio
from typing import Any


class Mailbox:
    def __init__(self) -> None:
        self._results: asyncio.Queue[tuple[Any, asyncio.Event]] = asyncio.Queue()
        self._decided = asyncio.Event()  # for the result that Tune took last
        self._stopped = False

    async def report(self, result: Any) -> bool:
        """Wait for Tune's decision on the result, and return whether the trial is to go on."""
        if not self._stopped:
            self._results.put_nowait((result, decided := asyncio.Event()))
            await decided.wait()
        return not self._stopped

    async def take(self) -> Any:
        """Return the next result. Tune asks for one only if it lets the trial go on."""
        self._decided.set()
        result, self._decided = await self._results.get()
        return result

    async def stop(self) -> None:
        """Stop the trial at every report, including those of workers that start again later."""
        self._stopped = True
        self._decided.set()
        while not self._results.empty():
            self._results.get_nowait()[1].set()
