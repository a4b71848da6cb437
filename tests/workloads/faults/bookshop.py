"""A Django site on SQLite, with a query for every row of a page. It prints its port."""

import sys

import django
from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse, JsonResponse
from django.template import engines
from django.urls import path

settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    LOGGING_CONFIG=None,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}},
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware", "django.middleware.common.CommonMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()


class Author(models.Model):
    name = models.CharField(max_length=40)

    class Meta:
        app_label = "shop"


class Book(models.Model):
    title = models.CharField(max_length=40)
    author = models.ForeignKey(Author, models.CASCADE)

    class Meta:
        app_label = "shop"


def catalogue(request):
    rows = []
    for book in Book.objects.all():
        author = book.author  # guilty
        rows.append((book.title, author.name))
    page = engines["django"].from_string("{% for a, b in rows %}<li>{{ a }}, {{ b }}{% endfor %}")
    return HttpResponse(page.render({"rows": rows}))


def count(request):
    return JsonResponse({"books": Book.objects.count()})


urlpatterns = [path("catalogue", catalogue), path("count", count)]

with connection.schema_editor() as editor:
    editor.create_model(Author)
    editor.create_model(Book)
Author.objects.bulk_create(Author(id=i, name=f"Author {i}") for i in range(1, 51))
Book.objects.bulk_create(Book(title=f"Book {i}", author_id=1 + i % 50) for i in range(200))

server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
server.set_app(get_wsgi_application())
print(server.server_port, flush=True)
server.serve_forever()
