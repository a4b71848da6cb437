"""Django on psycopg's pool of two connections, with views that only inherit, behind a middleware."""

import os
import sys
import threading
import time

import django
from django.conf import settings

DATABASE = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "USER": "test"}
OPTIONS = {"OPTIONS": {"pool": {"min_size": 2, "max_size": 2}}}
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="x",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", f"{__name__}.passthrough"],
    DATABASES={"default": DATABASE | OPTIONS},
    REST_FRAMEWORK={"UNAUTHENTICATED_USER": None, "DEFAULT_AUTHENTICATION_CLASSES": []},
)
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.test import RequestFactory  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework import generics, serializers  # noqa: E402


def passthrough(get_response):
    return lambda request: get_response(request)  # noqa: PLW0108


class Customer(models.Model):
    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label = "shop"


class OrderSerializer(serializers.ModelSerializer):
    class Meta:
        model, fields, depth = Order, "__all__", 1


class OrderList(generics.ListAPIView):
    queryset = Order.objects.select_related("customer") if os.environ.get("JOINED") else Order.objects.all()
    serializer_class = OrderSerializer


def export(_):
    connection.cursor().execute("select pg_sleep(0.35)")
    return HttpResponse()


def health(_):
    connection.cursor().execute("select 1")
    return HttpResponse()


urlpatterns = [path("orders", OrderList.as_view()), path("export", export), path("health", health)]
application = get_wsgi_application()


def ask(page, times, pause=0):
    for _ in range(times):
        application(RequestFactory().get(page).environ, lambda *_: None).close()
        time.sleep(pause)


def contend():
    threads = [threading.Thread(target=ask, args=("/export", 5)) for _ in range(2)]
    threads += [threading.Thread(target=ask, args=("/health", 5, 0.02)) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def list_orders():
    ask("/orders", 40)


if not connection.introspection.table_names():
    with connection.schema_editor() as schema:
        schema.create_model(Customer)
        schema.create_model(Order)
    for _ in range(40):
        Order.objects.create(customer=Customer.objects.create())
ask("/health", 1)
if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.readline()
    globals()[sys.argv[1]]()
    print("done", flush=True)
    sys.stdin.readline()
