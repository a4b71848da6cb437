"""One slow call, for each kind of server and task queue, with the usual agents loaded."""

import io
import os
import time

import sentry_sdk
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

REDIS = os.environ["REDIS"]
sentry_sdk.init(os.environ["SENTRY"], auto_enabling_integrations=False)
sentry_sdk.capture_message("so that its threads start")
TracerProvider().add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(out=io.StringIO())))
meters = MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter(out=io.StringIO()))])


def planted(seconds):
    time.sleep(float(seconds))
    with open("done", "a") as done:
        done.write(".")


def wsgi(environ, start_response):
    planted(environ["QUERY_STRING"])
    start_response("200 OK", [("Content-Length", "0")])
    return []


async def asgi(scope, receive, send):
    while scope["type"] == "lifespan":
        await send({"type": (await receive())["type"] + ".complete"})
    planted(scope["query_string"])
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body"})


if os.environ["KIND"] == "celery":
    import celery

    app = celery.Celery(broker=REDIS)
    submit = app.task(planted, name="planted").delay
elif os.environ["KIND"] == "dramatiq":
    import dramatiq.brokers.redis

    dramatiq.set_broker(dramatiq.brokers.redis.RedisBroker(url=REDIS))
    submit = dramatiq.actor(planted).send
