"""A worker takes the name of each job. It runs on every interpreter, back to 2.7."""

import threading
import time

cpu_time = getattr(time, "process_time", None) or time.clock


def burn():
    end = cpu_time() + 0.1
    while cpu_time() < end:
        sum(range(1000))


def job_a():
    burn()


def job_b():
    burn()


def job_c():
    burn()


def work():
    me = threading.current_thread()
    time.sleep(0.01)
    burn()
    for job in job_a, job_b, job_c:
        if job is job_c:
            # Its attributes outgrow their room, and move.
            for index in range(100):
                setattr(me, "extra_" + str(index), index)
            burn()
        me.name = job.__name__
        job()


class SlowToStart(threading.Thread):
    def _set_ident(self):
        """Before 3.13, a new thread calls this before it enters its name, so it has samples without one."""
        sum(range(300000))
        threading.Thread._set_ident(self)


# Enough that the worker's entry in threading._active is found only after collisions.
done = threading.Event()
others = [threading.Thread(target=done.wait) for _ in range(300)]
for other in others:
    other.start()
worker = SlowToStart(target=work, name="idle")
worker.start()
worker.join()
done.set()
