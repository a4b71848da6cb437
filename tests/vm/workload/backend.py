"""backend.py WORD: takes OTLP requests until three have had that word in them, and keeps the last."""

import gzip
import http.server
import sys
from pathlib import Path

wanted = []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        if sys.argv[1].encode() in body:
            wanted.append(body)
        self.send_response(200)
        self.end_headers()


with http.server.HTTPServer(("127.0.0.1", 4318), Handler) as server:
    while len(wanted) < 3:
        server.handle_request()
Path("request").write_bytes(wanted[-1])
