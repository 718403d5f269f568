/* NOR flash in memory, which can lose power or fail during any one write or erase. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outbox_wire.h"

#define CHECK(condition)                                                                                   \
  do {                                                                                                     \
    if (!(condition)) {                                                                                    \
      fprintf(stderr, "%s:%d: %s (cut at %ld, tear %d)\n", __FILE__, __LINE__, #condition, cut_at, tear); \
      exit(1);                                                                                             \
    }                                                                                                      \
  } while (0)

enum { UNTOUCHED, FIRST_BYTE, FIRST_HALF, LAST_HALF, ALL_BUT_LAST_BYTE, HALF_THE_BITS, A_FEW_BITS, FINISHED, TEARS };

static uint8_t cells[8 * FLASH_SECTOR_BYTES];
static uint32_t sectors = OUTBOX_MIN_SECTORS;
static long operations, erases, cut_at = -1;
static int tear;
static bool cut_is_an_error; /* The call fails, and the board runs on. */
static jmp_buf power_cut;
static outbox_t outbox;

static uint8_t random_byte(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint8_t)(state >> 56);
}

static uint8_t bits_reached(size_t i, size_t length) {
  switch (tear) {
    case UNTOUCHED: return 0;
    case FIRST_BYTE: return i == 0 ? 0xFF : 0;
    case FIRST_HALF: return i < length / 2 ? 0xFF : 0;
    case LAST_HALF: return i >= length / 2 ? 0xFF : 0;
    case ALL_BUT_LAST_BYTE: return i + 1 < length ? 0xFF : 0;
    case HALF_THE_BITS: return random_byte();
    case A_FEW_BITS: return random_byte() < 4 ? random_byte() : 0;
    default: return 0xFF;
  }
}

/* With no bytes, it erases. */
static bool change(uint32_t address, const uint8_t *bytes, size_t length) {
  CHECK(address + length <= sectors * FLASH_SECTOR_BYTES);
  bool cut = operations++ == cut_at;
  for (size_t i = 0; i < length; i++) {
    uint8_t reached = cut ? bits_reached(i, length) : 0xFF;
    if (bytes) {
      CHECK((bytes[i] & ~cells[address + i]) == 0);
      cells[address + i] &= (uint8_t)(bytes[i] | ~reached);
    } else {
      cells[address + i] |= reached;
    }
  }
  if (cut && !cut_is_an_error) longjmp(power_cut, 1);
  return !cut;
}

static bool fake_read(void *context, uint32_t address, void *bytes, size_t length) {
  CHECK(context == cells && address + length <= sectors * FLASH_SECTOR_BYTES);
  memcpy(bytes, cells + address, length);
  return true;
}

static bool fake_program(void *context, uint32_t address, const void *bytes, size_t length) {
  CHECK(context == cells);
  return change(address, bytes, length);
}

static bool fake_erase(void *context, uint32_t address) {
  CHECK(context == cells && address % FLASH_SECTOR_BYTES == 0);
  erases++;
  return change(address, NULL, FLASH_SECTOR_BYTES);
}

static outbox_status_t boot(void) {
  nor_flash_t flash = {fake_read, fake_program, fake_erase, cells, sectors};
  outbox_seed_t seed;
  for (size_t i = 0; i < sizeof seed; i++) ((uint8_t *)&seed)[i] = random_byte();
  memset(&outbox, 0xA5, sizeof outbox);
  return outbox_open(&outbox, &flash, &seed);
}

static void new_board(uint8_t fill) {
  memset(cells, fill, sizeof cells);
  operations = erases = 0;
  CHECK(boot() == OUTBOX_OK);
}
