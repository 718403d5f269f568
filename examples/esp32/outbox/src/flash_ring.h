/* A first-in, first-out ring of fixed-size records on NOR flash, which survives a power cut at any moment. */
#ifndef FOLDQ_FLASH_RING_H
#define FOLDQ_FLASH_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FLASH_SECTOR_BYTES 4096u
#define RING_HEADER_BYTES 16u

typedef enum {
  OUTBOX_OK,
  OUTBOX_EMPTY,
  OUTBOX_FULL,
  OUTBOX_SET_ASIDE,
  OUTBOX_ASIDE_FULL,
  OUTBOX_TOO_LARGE,
  OUTBOX_BAD_TOPIC,
  OUTBOX_BAD_PARTITION,
  OUTBOX_FLASH_FAILED,
} outbox_status_t;

/* `program` only clears bits, and `erase` sets every bit of the sector at `address`. Each says whether it worked. */
typedef struct {
  bool (*read)(void *context, uint32_t address, void *bytes, size_t length);
  bool (*program)(void *context, uint32_t address, const void *bytes, size_t length);
  bool (*erase)(void *context, uint32_t address);
  void *context;
  uint32_t sectors;
} nor_flash_t;

/* Positions only grow, and a record's slot is its position modulo `slots`. The flash wears out before they wrap. */
typedef struct {
  nor_flash_t flash;
  uint32_t address;
  uint32_t slots;
  uint32_t payload_bytes;
  uint32_t tail;   /* Nothing before this is waiting. */
  uint32_t head;   /* The next to be written. */
  uint32_t newest; /* The last one written whole, if there is one. */
} flash_ring_t;

/* Writes nothing. Needs two sectors or more, and a header and payload whose sum divides a sector. */
outbox_status_t ring_open(flash_ring_t *ring, const nor_flash_t *flash, uint32_t first_sector, uint32_t sectors,
                          uint32_t payload_bytes);

/* Moves `head` to a slot that can be written. OUTBOX_FULL if that would erase a waiting record. */
outbox_status_t ring_make_room(flash_ring_t *ring);

/* Follows `ring_make_room`. */
outbox_status_t ring_append(flash_ring_t *ring, const void *payload);

/* Reads a record, removed or not. OUTBOX_EMPTY if it was torn or has been erased. */
outbox_status_t ring_read(const flash_ring_t *ring, uint32_t position, void *payload);

/* Moves `tail` to the oldest waiting record, and reads it unless `payload` is NULL. */
outbox_status_t ring_peek(flash_ring_t *ring, void *payload);

/* These two act on the record that `ring_peek` found. A tally stops at 32. */
outbox_status_t ring_remove(flash_ring_t *ring);
outbox_status_t ring_tally(flash_ring_t *ring, unsigned *tally);

#ifdef __cplusplus
}
#endif
#endif
