"""server.py - an event loop whose every answer takes 3 s of computing."""
import asyncio, time


def render_report():
    end = time.monotonic() + 3
    while time.monotonic() < end:
        sum(range(20000))


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    render_report()
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
    writer.close()


async def main():
    server = await asyncio.start_server(answer, "127.0.0.1", 8080)
    print("ready", flush=True)
    await server.serve_forever()


asyncio.run(main())
