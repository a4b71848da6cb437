"""traffic.py PORT CLIENTS PAUSE PATH...: each client asks for one of the paths, pauses, and asks again."""

import asyncio
import random
import sys

port, clients, pause, *paths = sys.argv[1:]


async def client(number):
    chance = random.Random(number)
    while True:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(
                f"GET {chance.choice(paths)} HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n".encode()
            )
            answer = await reader.read()
            writer.close()
        except OSError:
            answer = b""
        assert not answer or answer.startswith(b"HTTP/1.1 200"), answer
        await asyncio.sleep(chance.uniform(0, 2 * float(pause)))


async def main():
    await asyncio.gather(*map(client, range(int(clients))))


asyncio.run(main())
