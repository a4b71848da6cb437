"""job_client.py KIND ADDRESS: gives a task queue or a kernel one call of planted() for each line of input."""

import sys

kind, address = sys.argv[1:]
if kind == "rq":
    import redis
    import rq

    def submit(seconds):
        rq.Queue(connection=redis.from_url(address)).enqueue("idle_service.planted", seconds)
elif kind == "dask":
    import distributed
    from idle_service import planted

    client = distributed.Client(address, timeout=60)

    def submit(seconds):
        client.submit(planted, seconds, pure=False).result()
elif kind == "jupyter":
    import jupyter_client

    client = jupyter_client.BlockingKernelClient(connection_file=address)
    client.load_connection_file()
    client.start_channels()
    client.wait_for_ready(60)

    def submit(seconds):
        client.execute(f"import idle_service; idle_service.planted({seconds})")
else:
    from idle_service import submit

print("ready", flush=True)
for line in sys.stdin:
    submit(float(line))
