"""Runs the MicroPython outbox on real littlefs, with the power cut part of the way through each write and erase."""

import json

import vfs
from outbox import Outbox

BLOCK_BYTES, BLOCKS = 512, 64
READINGS = 6
BAD = 2


class Flash:
    def __init__(self):
        self.cells = bytearray(b"\xff" * BLOCK_BYTES * BLOCKS)
        self.operations, self.cut_at = 0, None

    def change(self, address, data):
        self.operations += 1
        if self.cut_at is not None and self.operations >= self.cut_at:
            data = data[: len(data) // 2 if self.operations == self.cut_at else 0]
            self.cells[address : address + len(data)] = data
            return -5
        self.cells[address : address + len(data)] = data
        return 0

    def readblocks(self, block, buffer, offset=0):
        address = block * BLOCK_BYTES + offset
        buffer[:] = self.cells[address : address + len(buffer)]

    def writeblocks(self, block, buffer, offset=0):
        return self.change(block * BLOCK_BYTES + offset, buffer)

    def ioctl(self, op, block):
        if op == 6:
            return self.change(block * BLOCK_BYTES, b"\xff" * BLOCK_BYTES)
        return {4: BLOCKS, 5: BLOCK_BYTES}.get(op, 0)


def work(outbox, tried, accepted, seen):
    while len(tried) < READINGS:
        tried.append(str(len(tried)))
        outbox.add("t", tried[-1])
        accepted.append(tried[-1])
    while len(outbox):
        entry = outbox.peek()
        assert seen.setdefault(entry["dedupKey"], entry["body"]) == entry["body"]
        if entry["body"] == str(BAD):
            outbox.refused()
        else:
            outbox.stored()
    outbox.remember_handled("command")


def live(cut_at):
    flash, tried, accepted, seen = Flash(), [], [], {}
    vfs.VfsLfs2.mkfs(flash)
    flash.operations, flash.cut_at = 0, cut_at
    for _ in range(2):
        vfs.mount(vfs.VfsLfs2(flash), "/board")
        try:
            outbox = Outbox("/board/outbox")
            work(outbox, tried, accepted, seen)
            aside = [entry["body"] for entry in outbox.aside()]
            break
        except OSError:
            assert flash.cut_at is not None
            flash.cut_at = None
        finally:
            vfs.umount("/board")
    sent = [seen[key] for key in sorted(seen)]
    assert sent == sorted(set(sent)) and set(accepted) <= set(sent), (cut_at, accepted, sent)
    assert aside == [body for body in sent if body == str(BAD)], (cut_at, aside)
    return flash.operations


operations = live(None)
for cut_at in range(1, operations + 1):
    live(cut_at)
print(json.dumps({"cuts": operations}))
