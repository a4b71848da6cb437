"""The applications that endpoints.py loads. Each request says how much work it is."""

import contextlib
import selectors
import socket
import sys


def work(size):
    return repr(sorted({i * 7919 % 1000: str(i) for i in range(size)}.items())[:9])


def flask_app():
    import flask

    app = flask.Flask(__name__)
    app.route("/")(lambda: work(int(flask.request.args["size"])))
    return app


def fastapi_app():
    import fastapi

    app = fastapi.FastAPI()

    @app.get("/")
    async def view(size: int):
        return work(size)

    return app


def serve_bare(port):
    listener, selector = socket.create_server(("127.0.0.1", port)), selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.fileobj is listener:
                selector.register(listener.accept()[0], selectors.EVENT_READ)
                continue
            with contextlib.suppress(ConnectionError):
                if key.fileobj.recv(4096):
                    key.fileobj.send(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
                    continue
            selector.unregister(key.fileobj)
            key.fileobj.close()


if __name__ == "__main__":
    serve_bare(int(sys.argv[1]))
