"""The only code that differs between the blocking client and the asynchronous one.

Everything else is written once, as coroutines. Over BlockingIO they never suspend, so finish runs one to its end
with no event loop, and also inside a running one.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Coroutine
from typing import Any, TypeVar

import httpx

T = TypeVar("T")


# Both use a transport and not an httpx client, which would log each URL, and a query can name a person.
class AsyncIO:
    def __init__(self, transport: httpx.AsyncBaseTransport | None) -> None:
        self._transport = transport or httpx.AsyncHTTPTransport()

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._transport.handle_async_request(request)

    async def read(self, reply: httpx.Response) -> bytes:
        return await reply.aread()

    async def chunks(self, reply: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in reply.aiter_bytes():
            yield chunk

    async def release(self, reply: httpx.Response) -> None:
        await reply.aclose()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._transport.aclose()


class BlockingIO:
    def __init__(self, transport: httpx.BaseTransport | None) -> None:
        self._transport = transport or httpx.HTTPTransport()

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._transport.handle_request(request)

    async def read(self, reply: httpx.Response) -> bytes:
        return reply.read()

    async def chunks(self, reply: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in reply.iter_bytes():
            yield chunk

    async def release(self, reply: httpx.Response) -> None:
        reply.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._transport.close()


def finish(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call suspended")
