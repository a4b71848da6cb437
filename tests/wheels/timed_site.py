"""The same endpoints on Django, Flask, FastAPI and three task queues. APP names the one to make."""

import asyncio
import os
import time

from handlers import burn, for_tenant, length, query, take_times, tenant_variable, timed, times

APP = os.environ["APP"]


def nap(request=None):
    with timed("nap"):
        time.sleep(length("nap", 0.02))
    return answer()


def spin(request=None):
    with timed("spin"):
        burn(length("spin", 0.006))
    return answer()


def ping(request=None):
    return answer()


def report(request=None):
    return answer(take_times())


def answer(text=""):
    return text


def trace_ids():
    if os.environ.get("TRACER") == "ddtrace":
        from ddtrace.trace import tracer

        return tracer.trace("visit"), lambda span: span.trace_id
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    if not isinstance(trace.get_tracer_provider(), TracerProvider):
        trace.set_tracer_provider(TracerProvider())
    return trace.get_tracer("shop").start_as_current_span(
        "visit"
    ), lambda span: span.get_span_context().trace_id


def visit_time(number):
    """Quicker visits would come faster than a slow host's budget lets their values be read."""
    return 3 * for_tenant(f"t{number % 10}")


def visit(number):
    manager, id_of = trace_ids()
    tenant_variable.set(f"t{number % 10}")
    with manager as span:
        time.sleep(visit_time(number))
    return answer(f"{number} {id_of(span):032x}")


def make_django():
    import django
    from django.conf import settings

    settings.configure(
        ROOT_URLCONF=__name__,
        SECRET_KEY="test",
        ALLOWED_HOSTS=["*"],
        MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "OPTIONS": {
                    "loaders": [
                        (
                            "django.template.loaders.locmem.Loader",
                            {"books": "{% for book in object_list %}{{ book.author }}{% endfor %}"},
                        )
                    ]
                },
            }
        ],
    )
    django.setup()
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import path
    from django.views.generic import ListView, View

    class Book:
        def author(self):
            query(0.001)
            return "x"

    global answer, urlpatterns, Books, Base, Heir

    class Base(View):
        def get(self, request):
            return nap()

    class Heir(Base):
        pass

    class Books(ListView):
        queryset = [Book()] * 10
        template_name = "books"

    answer = lambda text="": HttpResponse(text)  # noqa: E731
    urlpatterns = [
        *(path(view.__name__, view) for view in (nap, spin, ping, report)),
        path("books", Books.as_view()),
        path("heir", Heir.as_view()),
    ]
    return get_wsgi_application()


def make_flask():
    import flask

    app = flask.Flask(__name__)
    for view in (nap, spin, ping, report):
        app.route(f"/{view.__name__}")(view)
    app.route("/visit/<int:number>")(visit)
    return app


def make_fastapi():
    import fastapi
    from fastapi.responses import PlainTextResponse

    app = fastapi.FastAPI(default_response_class=PlainTextResponse)
    app.get("/report")(report)
    app.get("/in_thread")(nap)

    @app.get("/nap")
    async def doze():
        with timed("doze"):
            await asyncio.sleep(length("doze", 0.02))
        return ""

    @app.get("/spin")
    async def whirl():
        return spin()

    async def ask_database():
        if not connection:
            connection.extend(await asyncio.open_connection("127.0.0.1", int(os.environ["DATABASE_PORT"])))
        for _ in range(6):
            connection[1].write(b"0.003\n")
            await connection[0].read(1)

    connection = []

    @app.get("/depends", dependencies=[fastapi.Depends(ask_database)])
    async def dependent():
        return ""

    @app.get("/ping")
    async def pong():
        return ""

    @app.get("/visit/{number}")
    async def visit(number: int):
        manager, id_of = trace_ids()
        tenant_variable.set(f"t{number % 10}")
        with manager as span:
            await asyncio.sleep(visit_time(number))
        return f"{number} {id_of(span):032x}"

    if os.environ.get("MIDDLEWARE"):

        @app.middleware("http")
        async def check(request, call_next):
            await asyncio.sleep(0.01)
            return await call_next(request)

    return app


def keep_times(job):
    """A worker's processes come and go, so each job writes its own time down."""

    def run():
        job()
        os.write(log, f"{job.__name__} {times.pop(job.__name__)[0]}\n".encode())

    log = os.open("times", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    return run


if APP in ("django", "flask", "fastapi"):
    inner = globals()[f"make_{APP}"]()

    def wsgi(environ, start_response):
        with timed(environ["PATH_INFO"]):
            return inner(environ, start_response)

    async def asgi(scope, receive, send):
        with timed(scope.get("path", "")):
            await inner(scope, receive, send)

    app = asgi if APP == "fastapi" else wsgi
else:
    jobs = {job.__name__: keep_times(job) for job in (nap, spin)}

    def nap_job():
        jobs["nap"]()

    def spin_job():
        jobs["spin"]()

    if APP == "celery":
        import celery

        app = celery.Celery(broker=os.environ["REDIS"])
        senders = {name: app.task(job).delay for name, job in (("nap", nap_job), ("spin", spin_job))}
    elif APP == "dramatiq":
        import dramatiq
        from dramatiq.brokers.redis import RedisBroker

        dramatiq.set_broker(RedisBroker(url=os.environ["REDIS"]))
        senders = {name: dramatiq.actor(job).send for name, job in (("nap", nap_job), ("spin", spin_job))}
    else:
        import redis
        import rq

        queue = rq.Queue(connection=redis.from_url(os.environ["REDIS"]))
        senders = {"nap": lambda: queue.enqueue(nap_job), "spin": lambda: queue.enqueue(spin_job)}
