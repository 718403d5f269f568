"""A board that a test drives: each line in is a Python expression, and each line out is what came of it."""

import json
import sys

from foldq import Client
from outbox import Outbox

settings = json.loads(sys.argv[1])
ran, logged = [], []
outbox = Outbox(settings["folder"], settings.get("capacity", 200))
client = Client(settings["url"], settings["token"], outbox, settings.get("caFile"), logged.append)


def run_command(message):
    if message["body"] == "jam":
        raise OSError("The valve is stuck.")
    client.keep_alive()
    ran.append(message["body"])


client.on_command("commands/d7", run_command)

while line := sys.stdin.readline():
    try:
        print(json.dumps({"value": eval(line)}))
    except Exception as error:
        print(json.dumps({"error": repr(error)}))
