"""A Django shop on PostgreSQL. /item and /basket are healthy; each other view has one marked fault."""

import ctypes
import itertools
import mmap
import os
import random
import socket
import subprocess
import threading
import time

import django
from django.conf import settings

POOL = {"pool": {"min_size": 1, "max_size": int(os.environ["POOL"])}} if "POOL" in os.environ else {}
DATABASE = {"NAME": "postgres", "USER": "test", "HOST": os.environ["POSTGRES"], "OPTIONS": POOL}
settings.configure(
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", "django.middleware.security.SecurityMiddleware"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "CONN_MAX_AGE": 0 if POOL else None,
            **DATABASE,
        }
    },
)
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpResponse, JsonResponse  # noqa: E402
from django.template import Context, Engine  # noqa: E402
from django.urls import path  # noqa: E402


class Maker(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Item(models.Model):
    name = models.TextField()
    price = models.IntegerField()
    maker = models.ForeignKey(Maker, models.CASCADE)

    class Meta:
        app_label = "shop"


if "shop_item" not in connection.introspection.table_names():
    with connection.schema_editor() as editor:
        editor.create_model(Maker)
        editor.create_model(Item)
    makers = Maker.objects.bulk_create(Maker(name=f"maker {i}") for i in range(100))
    Item.objects.bulk_create(Item(name=f"item {i}", price=i, maker=makers[i % 100]) for i in range(500))
connection.close()

PAGE = Engine().from_string("{% for item in items %}<li>{{ item.name|title }}: {{ item.price }}{% endfor %}")
STOCK, LEDGER = threading.Lock(), threading.Lock()
VISITS = itertools.count(1)
SEEN, FEEDS = [], []
urlpatterns = []


def view(function):
    urlpatterns.append(path(function.__name__, function))
    return function


def page(count):
    return HttpResponse(PAGE.render(Context({"items": Item.objects.all()[:count]})))


@view
def item(request):
    return page(10)


@view
def basket(request):
    items = Item.objects.select_related("maker").filter(price__lt=random.randrange(30))
    return JsonResponse({"makers": [each.maker.name for each in items], "of": Item.objects.count()})


@view
def catalogue(request):
    names = []
    for each in Item.objects.all()[:60]:
        names.append(each.maker.name)  # planted: query_loop
    return JsonResponse({"makers": names})


@view
def search(request):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(0.25)")  # planted: slow_peer
    return page(10)


@view
def checkout(request):
    with STOCK, connection.cursor() as cursor:
        cursor.execute("SELECT pg_sleep(0.02)")  # planted: lock
    return page(3)


@view
def invoice(request):
    response = page(3)
    time.sleep(0.04)  # planted: full_pool
    return response


@view
def sell(request):
    with STOCK:
        time.sleep(0.2)
        with LEDGER:  # planted: deadlock
            return page(1)


@view
def refund(request):
    with LEDGER:
        time.sleep(0.2)
        with STOCK:  # planted: deadlock
            return page(1)


@view
def offers(request):
    if next(VISITS) % 50 == 0:
        sum(number * number % 7 for number in range(4_000_000))  # planted: slow_requests
    return page(10)


@view
def thumbnail(request):
    subprocess.run(["sleep", "0.2"], check=True)  # planted: slow_wait
    return page(1)


@view
def track(request):
    SEEN.append([str(number) for number in range(500)])  # planted: memory_growth
    return page(3)


@view
def subscribe(request):
    FEEDS.append(socket.socket())  # planted: descriptor_growth
    return page(3)


@view
def watch(request):
    threading.Thread(target=threading.Event().wait, daemon=True).start()  # planted: thread_growth
    return page(3)


@view
def prices(request):
    total = 0
    for text in ["n/a"] * 20_000:
        try:
            total += int(text)  # planted: exceptions
        except ValueError:
            total += 1
    return JsonResponse({"total": total})


@view
def resize(request):
    if os.path.exists("now"):
        ctypes.string_at(8)  # planted: killed
    return page(3)


@view
def export(request):
    rows = []
    while os.path.exists("now"):
        rows.append(b"x" * 1_000_000)  # planted: out_of_memory
    return page(3)


@view
def lookup(request):
    with open("index", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as index:
        found = sum(index[random.randrange(len(index))] for _ in range(300))  # planted: memory_pressure
    return JsonResponse({"found": found})


def rank_items():
    while True:
        sorted(range(50_000), key=lambda number: -number % 977)  # planted: gil


if "RANKS" in os.environ:
    threading.Thread(target=rank_items, daemon=True).start()

application = get_wsgi_application()
