"""HTTP clients that each send their next request as soon as the last is answered."""

import asyncio
import contextlib
import re
import socket
import ssl


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


async def _ask(port, requests, bodies, tls):
    writer = None
    while requests:
        method, _, path = requests.pop().rpartition(" ")
        if not writer:
            reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls)
        writer.write(f"{method or 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        bodies.append(await reader.readexactly(int(re.search(r"content-length: (\d+)", head)[1])))
        assert " 200 " in head.splitlines()[0], (path, head, bodies[-1])
        if "connection: close" in head or head.startswith("http/1.0") or not requests:
            writer.close()
            writer = None
    if writer:
        writer.close()


def send(port: int, requests: list[str], clients: int = 1, tls: bool = False) -> list[bytes]:
    """Each request is a path, perhaps after a method. Returns the bodies."""
    left, bodies = requests[::-1], []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if tls else None
    if context:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    async def send_all():
        await asyncio.wait_for(
            asyncio.gather(*(_ask(port, left, bodies, context) for _ in range(clients))), 120
        )

    asyncio.run(send_all())
    return bodies
