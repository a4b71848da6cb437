"""libraries.py NAME: keeps one library busy, beneath `work`, until it is killed.

Each function sets its library up, and returns one round of work.
"""

import json
import sys

ROWS = [{"id": number, "name": f"user{number}", "scores": [number / 3] * 5} for number in range(2000)]


def numpy():
    import numpy as np

    matrix = np.random.rand(300, 300)
    return lambda: (
        matrix @ matrix,
        np.sort(matrix),
        np.fft.fft(matrix),
        np.linalg.inv(matrix),
        np.exp(matrix),
    )


def pandas():
    import pandas as pd

    frame = pd.DataFrame(ROWS * 10)[["id", "name"]]
    return lambda: (
        frame.groupby("name").id.sum(),
        frame.merge(frame[:2000]),
        frame.name.str.upper(),
        frame.id.apply(str),
    )


def pyarrow():
    import pyarrow as pa
    import pyarrow.parquet as pq

    def one_round():
        table, sink = pa.Table.from_pylist(ROWS * 5), pa.BufferOutputStream()
        pq.write_table(table.sort_by("name"), sink, compression="zstd")
        pq.read_table(pa.BufferReader(sink.getvalue())).group_by("name").aggregate([("id", "sum")])

    return one_round


def polars():
    import polars as pl

    def one_round():
        frame = pl.DataFrame(ROWS * 5)
        frame.sort("name").group_by("name").agg(pl.col("id").sum())
        frame["id"].map_elements(lambda number: number + 1 if number else 0, return_dtype=pl.Int64)

    return one_round


def torch():
    import torch
    from torch import nn

    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 30 * 30, 64), nn.GELU())
    images = torch.rand(32, 3, 32, 32)
    return lambda: model(images).square().mean().backward()


def grpcio():
    from concurrent.futures import ThreadPoolExecutor

    import grpc

    server = grpc.server(ThreadPoolExecutor(2))
    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: request)
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", {"Echo": echo})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    channel = grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)])
    call = channel.unary_unary("/Test/Echo")
    return lambda: (call(bytes(50_000)), server)


def uvloop():
    import asyncio
    import socket

    import uvloop

    async def chat():
        ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        for _ in range(200):
            ends[0][1].write(b"hello\n")
            await ends[1][0].readline()
        for _, writer in ends:
            writer.close()

    return lambda: uvloop.run(chat())


def psycopg():
    import datetime
    import decimal

    from psycopg import adapt, conninfo, pq

    assert pq.__impl__ == "binary"
    values = [datetime.datetime(2020, 1, 2), decimal.Decimal("1.5"), list(range(50)), "text"] * 20

    def one_round():
        transformer = adapt.Transformer()
        texts = transformer.dump_sequence(values, [adapt.PyFormat.TEXT] * len(values))
        transformer.set_loader_types(transformer.types, pq.Format.TEXT)
        transformer.load_sequence(texts)
        for _ in range(20):
            conninfo.conninfo_to_dict("postgresql://me@localhost/shop?sslmode=disable")

    return one_round


def cryptography():
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    data, cipher = bytes(1 << 20), AESGCM(bytes(32))
    rsa_key, ec_key = rsa.generate_private_key(65537, 2048), ec.generate_private_key(ec.SECP256R1())
    return lambda: (
        cipher.encrypt(bytes(12), data, None),
        rsa_key.sign(data, padding.PKCS1v15(), hashes.SHA256()),
        ec_key.sign(b"short", ec.ECDSA(hashes.SHA256())),
    )


def lxml():
    from lxml import etree

    text = "<all>" + "".join(f'<row id="{row["id"]}">{row["name"]}</row>' for row in ROWS) + "</all>"

    def one_round():
        tree = etree.fromstring(text)
        tree.xpath("//row[@id > 1000]/text()")
        etree.tostring(tree)

    return one_round


def orjson():
    import orjson

    return lambda: orjson.loads(orjson.dumps([ROWS, set(range(99))], default=lambda items: sorted(items)))


def pydantic_core():
    import pydantic

    class User(pydantic.BaseModel):
        id: int
        name: str
        scores: list[float]

        @pydantic.field_validator("name")
        @classmethod
        def shout(cls, name):
            return name.upper()

    users, text = pydantic.TypeAdapter(list[User]), json.dumps(ROWS)
    return lambda: users.dump_json(users.validate_json(text))


def work(one_round):
    one_round()
    print("ready", flush=True)
    while True:
        one_round()


work(globals()[sys.argv[1]]())
