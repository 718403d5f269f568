"""Keeps readings in files until the queue has stored them, and remembers the ids of handled commands.

Each change is one rename or one removal, which a power cut cannot tear on littlefs, the ESP32's default.
"""

import binascii
import errno
import json
import os

MAX_REFUSALS = 3
MAX_ASIDE = 32
MAX_HANDLED = 64
MAX_ENTRY_BYTES = 2048


class OutboxFull(Exception):
    pass


def _random_hex(length: int) -> str:
    return binascii.hexlify(os.urandom(length)).decode()


class Outbox:
    """An entry's file is named KEY.REFUSALS. A key is EPOCH-COUNTER-BOOT, so names sort in the order they were made."""

    def __init__(self, folder: str = "outbox", capacity: int = 200) -> None:
        self._folder = folder
        self._capacity = capacity
        for path in (folder, folder + "/waiting", folder + "/aside"):
            try:
                os.mkdir(path)
            except OSError as error:
                if error.errno != errno.EEXIST:
                    raise
        self._epoch, self._counter = self._load("keys", [_random_hex(8), 0])
        # Keeps keys new even if an old copy of the files, counter and all, is written back.
        self._boot = _random_hex(4)
        self._handled = self._load("handled", [])
        self._waiting = self._list("waiting")

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, topic: str, body: object) -> None:
        """`body` is a string, or anything JSON can hold. Once this returns, the reading survives a power cut."""
        if len(self._waiting) >= self._capacity:
            raise OutboxFull("The outbox is full, so this reading was not kept. Get online, or raise its capacity.")
        key = "%s-%08x-%s" % (self._epoch, self._counter, self._boot)
        # As JSON text, a body cannot spoil the frame around it, as a bare NaN from a failed sensor would.
        message = {"topic": topic, "dedupKey": key, "body": body if isinstance(body, str) else json.dumps(body)}
        if not isinstance(body, str):
            message["contentType"] = "application/json"
        if len(json.dumps(message).encode()) > MAX_ENTRY_BYTES:
            raise ValueError("A reading may take %d bytes as JSON. Send it in parts." % MAX_ENTRY_BYTES)
        self._counter += 1
        self._save("keys", [self._epoch, self._counter])
        self._save("waiting/" + key + ".0", message)
        self._waiting.append(key + ".0")

    def peek(self) -> dict:
        return self._load("waiting/" + self._waiting[0])

    def stored(self) -> None:
        os.remove(self._path("waiting/" + self._waiting[0]))
        self._waiting.pop(0)

    def refused(self) -> bool:
        """Counts a refusal of the oldest entry, and says whether that set it aside."""
        path = self._path("waiting/" + self._waiting[0])
        key, refusals = self._waiting[0].split(".")
        if int(refusals) + 1 < MAX_REFUSALS:
            name = "%s.%d" % (key, int(refusals) + 1)
            os.rename(path, self._path("waiting/" + name))
            self._waiting[0] = name
            return False
        if len(self._list("aside")) >= MAX_ASIDE:
            raise OutboxFull("There is no room to set a refused reading aside. Check the key, or call discard_aside.")
        os.rename(path, self._path("aside/" + key))
        self._waiting.pop(0)
        return True

    def aside(self) -> list:
        return [self._load("aside/" + name) for name in self._list("aside")]

    def discard_aside(self) -> None:
        for name in self._list("aside"):
            os.remove(self._path("aside/" + name))

    def was_handled(self, command_id: str) -> bool:
        return command_id in self._handled

    def remember_handled(self, command_id: str) -> None:
        self._handled = (self._handled + [command_id])[-MAX_HANDLED:]
        self._save("handled", self._handled)

    def _path(self, name: str) -> str:
        return self._folder + "/" + name

    def _list(self, name: str) -> list:
        return sorted(os.listdir(self._path(name)))

    def _load(self, name: str, default: object = None) -> object:
        try:
            with open(self._path(name)) as file:
                return json.load(file)
        except OSError as error:
            if error.errno != errno.ENOENT or default is None:
                raise
            return default

    def _save(self, name: str, value: object) -> None:
        with open(self._path("draft"), "w") as file:
            file.write(json.dumps(value))
        os.rename(self._path("draft"), self._path(name))
