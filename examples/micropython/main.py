"""Posts a reading every period, and takes commands. Put your own work in `take_reading` and `run_command`."""

import gc
import time

import machine
import network
import ntptime

from foldq import Client
from outbox import Outbox, OutboxFull

WIFI_NAME = ""
WIFI_PASSWORD = ""
URL = "wss://foldq.example.workers.dev/v1/queues/fleet/ws"
DEVICE = "d7"  # The key's clientId.
TOKEN = ""
CA_FILE = "roots.pem"
PERIOD_MS = 60_000
DEEP_SLEEP = False

JOIN_WAIT_MS = 15_000
LISTEN_BEFORE_SLEEP_MS = 3_000


def take_reading() -> None:
    try:
        outbox.add("sensors/%s/heap" % DEVICE, {"freeHeap": gc.mem_free()})
    except OutboxFull as error:
        print(error)


def run_command(message: dict) -> None:
    print("Command:", message["body"])


def get_online() -> bool:
    try:
        if not wifi.isconnected():
            wifi.disconnect()
            wifi.connect(WIFI_NAME, WIFI_PASSWORD)
        started = time.ticks_ms()
        while not wifi.isconnected():
            if time.ticks_diff(time.ticks_ms(), started) > JOIN_WAIT_MS:
                raise OSError("Wi-Fi did not connect.")
            time.sleep_ms(100)
        # Certificates have dates, and the clock starts at 2000 after a power cut.
        if time.gmtime()[0] < 2025:
            ntptime.settime()
        return True
    except OSError as error:
        print("Offline:", error)
        return False


# The radio comes first, since the outbox's random numbers are truly random only while it is on.
wifi = network.WLAN(network.STA_IF)
wifi.active(True)
outbox = Outbox()
client = Client(URL, TOKEN, outbox, CA_FILE)
client.on_command("commands/" + DEVICE, run_command)

while True:
    began = time.ticks_ms()
    take_reading()
    if get_online():
        client.sync(LISTEN_BEFORE_SLEEP_MS if DEEP_SLEEP else PERIOD_MS)
    if DEEP_SLEEP:
        client.close()
        machine.deepsleep(PERIOD_MS)
    time.sleep_ms(max(0, PERIOD_MS - time.ticks_diff(time.ticks_ms(), began)))
