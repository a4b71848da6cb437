"""Celery's jobs. As a script: mail_jobs.py JOB PAUSE queues that job again and again."""

import os
import socket
import string
import sys
import time

import celery
import redis

app = celery.Celery("mail_jobs", broker=os.environ["REDIS"])
store = redis.from_url(os.environ["REDIS"])


@app.task(name="render")
def render():
    text = "".join(string.Template("Dear $name").substitute(name=number) for number in range(2000))
    store.set("last", text)


@app.task(name="count")
def count():
    for number in range(300):
        store.incr(f"opened:{number}")  # planted: job_query_loop


@app.task(name="deliver")
def deliver():
    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        socket.create_connection(relay.getsockname()) as link,
    ):
        link.recv(1)  # planted: hang


if __name__ == "__main__":
    while True:
        if store.llen("celery") < 20:
            app.send_task(sys.argv[1])
        time.sleep(float(sys.argv[2]))
