"""A Django site whose view computes and then starts a child. Each reply has the times that the view took."""

import os
import subprocess
import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="not secret")
CATALOGUE = [{"number": number, "title": str(number) * 20} for number in range(400_000)]


def render():
    return sum(number * number for number in range(200_000))


def convert():
    subprocess.run(["sleep", "0.02"], check=True)


def view(request):
    began = time.thread_time()
    render()
    rendered, began = time.thread_time() - began, time.monotonic()
    convert()
    return JsonResponse({"render": rendered, "convert": time.monotonic() - began, f"worker {os.getpid()}": 1})


urlpatterns = [path("", view)]
application = get_wsgi_application()
