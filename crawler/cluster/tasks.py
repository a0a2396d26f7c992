"""Running and cancelling groups of asyncio tasks."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def wait_first_completed(*coroutines: Coroutine[Any, Any, None]) -> None:
    """Wait for the first coroutine to complete, cancel the others, and propagate its error."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_tasks(*tasks)
    done.pop().result()


async def cancel_tasks(*tasks: asyncio.Task[None]) -> None:
    # Cancel repeatedly: redis-py loses a cancellation that arrives as a write completes.
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=0.05)
    for task in tasks:
        if not task.cancelled():
            task.exception()  # suppresses asyncio's "never retrieved" log message
