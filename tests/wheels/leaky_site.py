"""A Django site in which each view but the first leaks in a way of its own."""

import asyncio
import functools
import itertools
import json
import os

import django
import numpy
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="x",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
)
django.setup()

from django.core.asgi import get_asgi_application  # noqa: E402
from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.urls import path  # noqa: E402

SEEN, ERRORS, BATCHES, FILES = {}, [], [], []
numbers = itertools.count()


class Audit:
    def __init__(self):
        self.trail = []


audit = Audit()


@functools.cache
def quote(number):
    return bytes(2000)


def steady(_):
    numpy.ones(100_000).sum()
    return HttpResponse(str(len(json.dumps([{"id": item} for item in range(500)]))))


def containers(request):
    SEEN[next(numbers)] = bytes(2000)  # SEEN
    audit.trail.append(dict(request.META))  # audit.trail
    quote(next(numbers))  # quote
    return steady(request)


def heavier(request):
    try:
        json.loads(request.path)
    except ValueError as error:
        ERRORS.append(error)  # ERRORS
    BATCHES.append(numpy.ones(10_000))  # BATCHES
    if next(numbers) % 4 == 0:
        FILES.append(open(os.devnull))  # noqa: SIM115 # FILES
    return steady(request)


async def confirm(receipt):
    await asyncio.sleep(3600)  # confirm


async def hasty(request):
    asyncio.get_running_loop().create_task(confirm(bytes(20_000)))
    return steady(request)


urlpatterns = [path(view.__name__, view) for view in (steady, containers, heavier, hasty)]
asgi = get_asgi_application()
application = get_wsgi_application()
