#include "flash_ring.h"

#include <string.h>

/* `removed` and `tally` start as all ones and are programmed later, so the checksum leaves them out. */
typedef struct {
  uint32_t checksum;
  uint32_t removed;
  uint32_t tally;
  uint32_t position;
} header_t;

_Static_assert(sizeof(header_t) == RING_HEADER_BYTES, "The header is stored as it lies in memory.");

#define ERASED UINT32_MAX
#define CHUNK_BYTES 48u

typedef enum { SLOT_BLANK, SLOT_TORN, SLOT_WHOLE, SLOT_UNREADABLE } slot_state_t;

static uint32_t crc32_add(uint32_t crc, const void *bytes, size_t length) {
  for (size_t i = 0; i < length; i++) {
    crc ^= ((const uint8_t *)bytes)[i];
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ ((crc & 1) ? 0xEDB88320u : 0);
  }
  return crc;
}

static uint32_t crc32_start(uint32_t position) { return crc32_add(0x466F6C64u, &position, sizeof position); }

static bool is_erased(const void *bytes, size_t length) {
  for (size_t i = 0; i < length; i++) {
    if (((const uint8_t *)bytes)[i] != 0xFF) return false;
  }
  return true;
}

static uint32_t slot_bytes(const flash_ring_t *ring) { return RING_HEADER_BYTES + ring->payload_bytes; }

static uint32_t address_of(const flash_ring_t *ring, uint32_t position) {
  return ring->address + (position % ring->slots) * slot_bytes(ring);
}

static bool read_slot(const flash_ring_t *ring, uint32_t position, uint32_t offset, void *bytes, size_t length) {
  return ring->flash.read(ring->flash.context, address_of(ring, position) + offset, bytes, length);
}

static bool program_slot(flash_ring_t *ring, uint32_t position, uint32_t offset, const void *bytes, size_t length) {
  return ring->flash.program(ring->flash.context, address_of(ring, position) + offset, bytes, length);
}

static slot_state_t inspect(const flash_ring_t *ring, uint32_t position, header_t *header, uint8_t *payload) {
  if (!read_slot(ring, position, 0, header, sizeof *header)) return SLOT_UNREADABLE;
  bool blank = is_erased(header, sizeof *header);
  uint32_t crc = crc32_start(header->position);
  for (uint32_t done = 0; done < ring->payload_bytes; done += CHUNK_BYTES) {
    uint8_t chunk[CHUNK_BYTES];
    size_t length = ring->payload_bytes - done < CHUNK_BYTES ? ring->payload_bytes - done : CHUNK_BYTES;
    if (!read_slot(ring, position, RING_HEADER_BYTES + done, chunk, length)) return SLOT_UNREADABLE;
    if (payload) memcpy(payload + done, chunk, length);
    blank = blank && is_erased(chunk, length);
    crc = crc32_add(crc, chunk, length);
  }
  if (blank) return SLOT_BLANK;
  return crc == header->checksum ? SLOT_WHOLE : SLOT_TORN;
}

static outbox_status_t find(const flash_ring_t *ring, uint32_t position, header_t *header, void *payload) {
  slot_state_t state = inspect(ring, position, header, payload);
  if (state == SLOT_UNREADABLE) return OUTBOX_FLASH_FAILED;
  return state == SLOT_WHOLE && header->position == position ? OUTBOX_OK : OUTBOX_EMPTY;
}

outbox_status_t ring_open(flash_ring_t *ring, const nor_flash_t *flash, uint32_t first_sector, uint32_t sectors,
                          uint32_t payload_bytes) {
  *ring = (flash_ring_t){.flash = *flash, .address = first_sector * FLASH_SECTOR_BYTES, .payload_bytes = payload_bytes};
  if (sectors < 2 || first_sector >= flash->sectors || sectors > flash->sectors - first_sector) {
    return OUTBOX_BAD_PARTITION;
  }
  ring->slots = sectors * (FLASH_SECTOR_BYTES / slot_bytes(ring));
  uint32_t oldest_waiting = UINT32_MAX;
  for (uint32_t slot = 0; slot < ring->slots; slot++) {
    header_t header;
    slot_state_t state = inspect(ring, slot, &header, NULL);
    if (state == SLOT_UNREADABLE) return OUTBOX_FLASH_FAILED;
    if (state != SLOT_WHOLE) continue;
    /* The partition has been resized. Going on would overwrite records that can no longer be found. */
    if (header.position % ring->slots != slot) return OUTBOX_BAD_PARTITION;
    if (header.position >= ring->head) {
      ring->newest = header.position;
      ring->head = header.position + 1;
    }
    if (header.removed == ERASED && header.position < oldest_waiting) oldest_waiting = header.position;
  }
  ring->tail = oldest_waiting < ring->head ? oldest_waiting : ring->head;
  return OUTBOX_OK;
}

outbox_status_t ring_make_room(flash_ring_t *ring) {
  uint32_t per_sector = FLASH_SECTOR_BYTES / slot_bytes(ring);
  for (; ring->head % per_sector != 0; ring->head++) {
    header_t header;
    slot_state_t state = inspect(ring, ring->head, &header, NULL);
    if (state == SLOT_UNREADABLE) return OUTBOX_FLASH_FAILED;
    if (state == SLOT_BLANK) return OUTBOX_OK;
  }
  if (ring_peek(ring, NULL) == OUTBOX_FLASH_FAILED) return OUTBOX_FLASH_FAILED;
  if (ring->head + per_sector - ring->tail > ring->slots) return OUTBOX_FULL;
  /* Even if it reads as blank: an erase that was cut short can leave cells that do not hold. */
  return ring->flash.erase(ring->flash.context, address_of(ring, ring->head)) ? OUTBOX_OK : OUTBOX_FLASH_FAILED;
}

outbox_status_t ring_append(flash_ring_t *ring, const void *payload) {
  /* Spent even if the write fails, so that a worn slot is passed over. */
  uint32_t position = ring->head++;
  header_t header = {crc32_add(crc32_start(position), payload, ring->payload_bytes), ERASED, ERASED, position};
  bool stored = program_slot(ring, position, RING_HEADER_BYTES, payload, ring->payload_bytes) &&
                program_slot(ring, position, 0, &header, sizeof header) &&
                find(ring, position, &header, NULL) == OUTBOX_OK && header.removed == ERASED;
  if (!stored) return OUTBOX_FLASH_FAILED;
  ring->newest = position;
  return OUTBOX_OK;
}

outbox_status_t ring_read(const flash_ring_t *ring, uint32_t position, void *payload) {
  header_t header;
  return find(ring, position, &header, payload);
}

outbox_status_t ring_peek(flash_ring_t *ring, void *payload) {
  for (; ring->tail < ring->head; ring->tail++) {
    header_t header;
    outbox_status_t status = find(ring, ring->tail, &header, payload);
    if (status == OUTBOX_FLASH_FAILED) return status;
    if (status == OUTBOX_OK && header.removed == ERASED) return OUTBOX_OK;
  }
  return OUTBOX_EMPTY;
}

/* One cleared bit counts as removed, so a torn mark is as good as a whole one. */
outbox_status_t ring_remove(flash_ring_t *ring) {
  const uint32_t mark = 0;
  if (!program_slot(ring, ring->tail, offsetof(header_t, removed), &mark, sizeof mark)) return OUTBOX_FLASH_FAILED;
  ring->tail++;
  return OUTBOX_OK;
}

/* Counts by clearing one more bit, which needs no erase. */
outbox_status_t ring_tally(flash_ring_t *ring, unsigned *tally) {
  uint32_t bits;
  if (!read_slot(ring, ring->tail, offsetof(header_t, tally), &bits, sizeof bits)) return OUTBOX_FLASH_FAILED;
  bits &= bits - 1;
  if (!program_slot(ring, ring->tail, offsetof(header_t, tally), &bits, sizeof bits)) return OUTBOX_FLASH_FAILED;
  for (*tally = 32; bits; bits &= bits - 1) --*tally;
  return OUTBOX_OK;
}
