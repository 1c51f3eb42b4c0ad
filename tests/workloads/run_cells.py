"""Runs cells in an IPython kernel. Reads them as a JSON object, and prints their output as one."""

import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc", ip="kernel")
manager.start_kernel(stdout=sys.stderr)
client = manager.client()
outputs = {}
try:
    client.start_channels()
    client.wait_for_ready()
    for name, cell in json.load(sys.stdin).items():
        messages = []
        client.execute_interactive(cell, output_hook=messages.append, allow_stdin=False)
        outputs[name] = output = {}
        for message in messages:
            kept = output.setdefault(message["msg_type"], message["content"])
            if message["msg_type"] == "stream" and kept is not message["content"]:
                kept["text"] += message["content"]["text"]
finally:
    client.stop_channels()
    manager.shutdown_kernel()
json.dump(outputs, sys.stdout)
