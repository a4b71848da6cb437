"""What the threads of `causes.py kinds` wait for."""

from support.product import WORKLOADS

CAUSES = WORKLOADS / "causes.py"


def expected_waits(port, path):
    server = f"127.0.0.1:{port}"
    return {
        "on_lock": ("lock", None),
        "on_sleep": ("sleep", None),
        "on_poll": ("poll", None),
        "on_pipe": ("pipe", None),
        "on_child": ("child", None),
        "on_socket": ("socket", server),
        "on_timeout": ("socket", server),
        "on_select": ("socket", server),
        "on_unix": ("socket", str(path)),
        "on_client": ("socket", f"127.0.0.1, a client of port {port}"),
    }
