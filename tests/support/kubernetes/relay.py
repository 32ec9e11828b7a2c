"""`relay.py ADDRESS PORT TARGET_PORT`: passes connections on. A test ends it to cut them all."""

import asyncio
import sys
from contextlib import closing, suppress


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)


async def _serve(address, port, target):
    async def join(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(address, target)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    await (await asyncio.start_server(join, address, port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
