"""Real work for the benchmark, in a loop: `django` requests, `torch` training steps, or `polars` sorts."""

import io
import runpy
import sys
from pathlib import Path
from unittest import mock


def django() -> None:
    """The site of the tests, called as a WSGI server would call it."""
    sys.argv[1] = ":memory:"
    with mock.patch("django.core.servers.basehttp.ThreadedWSGIServer.serve_forever"):
        site = runpy.run_path(
            str(Path(__file__).parents[1] / "workloads/faults/bookshop.py"), run_name="site_"
        )
    sys.modules["site_"] = mock.Mock(spec=["urlpatterns"], urlpatterns=site["urlpatterns"])
    # What a new project has, less the two that need Django's own tables.
    site["settings"].SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
    site["settings"].MIDDLEWARE += [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ]
    site["server"].application.load_middleware()
    request = {"REQUEST_METHOD": "GET", "PATH_INFO": "/catalogue", "SERVER_NAME": "shop", "SERVER_PORT": "80"}
    statuses: list[str] = []
    while True:
        site["server"].application(
            {**request, "wsgi.input": io.BytesIO()}, lambda status, _: statuses.append(status)
        ).close()
        assert statuses.pop() == "200 OK"


def torch() -> None:
    import torch

    torch.set_num_threads(1)
    model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True), 3)
    optimizer = torch.optim.Adam(model.parameters())
    for step in range(sys.maxsize):
        model(torch.randn(8, 32, 64)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 3:
            print(flush=True)


def polars() -> None:
    """Its own threads do the work, so most ticks also look for the caller."""
    import polars as pl

    table = pl.select(key=pl.int_range(300_000).shuffle(1).cast(str))
    print(flush=True)
    while True:
        table.sort("key")


globals()[sys.argv[1]]()
