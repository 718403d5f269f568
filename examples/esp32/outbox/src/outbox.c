#include "outbox.h"

#include <string.h>

/* The readings come last, and take the rest of the partition. */
#define COMMAND_SECTORS 2u
#define ASIDE_SECTORS 2u
#define FIRST_READING_SECTOR (COMMAND_SECTORS + ASIDE_SECTORS)

typedef char command_id_t[OUTBOX_COMMAND_ID_BYTES + 1];

_Static_assert(RING_HEADER_BYTES + sizeof(outbox_entry_t) == 256, "An entry fills one flash page.");
_Static_assert(RING_HEADER_BYTES + sizeof(command_id_t) == 64, "Ids fill a sector exactly.");

outbox_status_t outbox_open(outbox_t *outbox, const nor_flash_t *flash, const outbox_seed_t *seed) {
  if (flash->sectors < OUTBOX_MIN_SECTORS) return OUTBOX_BAD_PARTITION;
  outbox_entry_t newest;
  outbox_status_t status = ring_open(&outbox->commands, flash, 0, COMMAND_SECTORS, sizeof(command_id_t));
  if (status != OUTBOX_OK) return status;
  status = ring_open(&outbox->aside, flash, COMMAND_SECTORS, ASIDE_SECTORS, sizeof newest);
  if (status != OUTBOX_OK) return status;
  status = ring_open(&outbox->waiting, flash, FIRST_READING_SECTOR, flash->sectors - FIRST_READING_SECTOR, sizeof newest);
  if (status != OUTBOX_OK) return status;

  outbox->seed = *seed;
  status = ring_read(&outbox->waiting, outbox->waiting.newest, &newest);
  if (status == OUTBOX_OK) memcpy(outbox->seed.epoch, newest.key.seed.epoch, sizeof outbox->seed.epoch);
  return status == OUTBOX_EMPTY ? OUTBOX_OK : status;
}

/* Others could break the frame around them, and a closed connection would look like bad Wi-Fi for ever. */
static bool is_plain_topic(const char *topic) {
  if (topic[0] == '\0' || topic[0] == '$') return false;
  for (const unsigned char *c = (const unsigned char *)topic; *c; c++) {
    if (*c < ' ' || *c > '~' || strchr("+#\"\\", *c)) return false;
  }
  return true;
}

outbox_status_t outbox_add(outbox_t *outbox, const char *topic, const void *body, size_t body_length) {
  size_t topic_length = strlen(topic);
  if (!is_plain_topic(topic)) return OUTBOX_BAD_TOPIC;
  if (topic_length > OUTBOX_TEXT_BYTES || body_length > OUTBOX_TEXT_BYTES - topic_length) return OUTBOX_TOO_LARGE;
  outbox_status_t status = ring_make_room(&outbox->waiting);
  if (status != OUTBOX_OK) return status;

  outbox_entry_t entry = {{outbox->seed, outbox->waiting.head}, (uint8_t)topic_length, (uint8_t)body_length, {0}};
  memcpy(entry.text, topic, topic_length);
  if (body_length > 0) memcpy(entry.text + topic_length + 1, body, body_length);
  return ring_append(&outbox->waiting, &entry);
}

outbox_status_t outbox_peek(outbox_t *outbox, outbox_entry_t *entry) { return ring_peek(&outbox->waiting, entry); }

static bool same_key(const outbox_entry_t *a, const outbox_entry_t *b) {
  return memcmp(&a->key, &b->key, sizeof a->key) == 0;
}

static outbox_status_t copy_aside(outbox_t *outbox, const outbox_entry_t *entry) {
  outbox_entry_t newest;
  outbox_status_t status = ring_read(&outbox->aside, outbox->aside.newest, &newest);
  if (status == OUTBOX_FLASH_FAILED) return status;
  /* The power went after the copy, and before the original was removed. */
  if (status == OUTBOX_OK && same_key(&newest, entry)) return OUTBOX_OK;
  status = ring_make_room(&outbox->aside);
  if (status == OUTBOX_FULL) return OUTBOX_ASIDE_FULL;
  return status == OUTBOX_OK ? ring_append(&outbox->aside, entry) : status;
}

/* Refusals are counted in flash, since a board that sleeps may try only once each time it wakes. */
static outbox_status_t count_refusal(outbox_t *outbox, const outbox_entry_t *entry) {
  unsigned refusals;
  outbox_status_t status = ring_tally(&outbox->waiting, &refusals);
  if (status != OUTBOX_OK || refusals < OUTBOX_MAX_REFUSALS) return status;
  status = copy_aside(outbox, entry);
  if (status == OUTBOX_OK) status = ring_remove(&outbox->waiting);
  return status == OUTBOX_OK ? OUTBOX_SET_ASIDE : status;
}

outbox_status_t outbox_settle(outbox_t *outbox, const outbox_entry_t *entry, outbox_verdict_t verdict) {
  if (verdict == OUTBOX_TRY_LATER) return OUTBOX_OK;
  outbox_entry_t oldest;
  outbox_status_t status = outbox_peek(outbox, &oldest);
  if (status == OUTBOX_FLASH_FAILED) return status;
  if (status == OUTBOX_EMPTY || !same_key(&oldest, entry)) return OUTBOX_OK;
  return verdict == OUTBOX_STORED ? ring_remove(&outbox->waiting) : count_refusal(outbox, &oldest);
}

outbox_status_t outbox_peek_aside(outbox_t *outbox, outbox_entry_t *entry) { return ring_peek(&outbox->aside, entry); }

outbox_status_t outbox_discard_aside(outbox_t *outbox) {
  outbox_status_t status = ring_peek(&outbox->aside, NULL);
  return status == OUTBOX_OK ? ring_remove(&outbox->aside) : status;
}

outbox_status_t outbox_was_handled(const outbox_t *outbox, const char *id, bool *handled) {
  const flash_ring_t *ring = &outbox->commands;
  *handled = false;
  if (strlen(id) > OUTBOX_COMMAND_ID_BYTES) return OUTBOX_TOO_LARGE;
  for (uint32_t age = 1; age <= ring->slots && age <= ring->head && !*handled; age++) {
    command_id_t stored;
    outbox_status_t status = ring_read(ring, ring->head - age, stored);
    if (status == OUTBOX_FLASH_FAILED) return status;
    *handled = status == OUTBOX_OK && strncmp(stored, id, sizeof stored) == 0;
  }
  return OUTBOX_OK;
}

outbox_status_t outbox_remember_handled(outbox_t *outbox, const char *id) {
  command_id_t stored = {0};
  if (strlen(id) > OUTBOX_COMMAND_ID_BYTES) return OUTBOX_TOO_LARGE;
  memcpy(stored, id, strlen(id));
  /* No id counts as waiting, so the oldest make way. */
  outbox->commands.tail = outbox->commands.head;
  outbox_status_t status = ring_make_room(&outbox->commands);
  return status == OUTBOX_OK ? ring_append(&outbox->commands, stored) : status;
}

const char *outbox_explain(outbox_status_t status) {
  switch (status) {
    case OUTBOX_OK:
      return "Done.";
    case OUTBOX_EMPTY:
      return "Nothing is waiting.";
    case OUTBOX_FULL:
      return "The outbox is full, so this reading was not kept. Get online, or give it a larger partition.";
    case OUTBOX_SET_ASIDE:
      return "The server kept refusing a reading, so it was set aside. Read it with outbox_peek_aside.";
    case OUTBOX_ASIDE_FULL:
      return "There is no room to set a refused reading aside, so the rest wait. Check the key's topics, or call "
             "outbox_discard_aside.";
    case OUTBOX_TOO_LARGE:
      return "A topic and its body may take 221 bytes, and a command's id 47.";
    case OUTBOX_BAD_TOPIC:
      return "A topic must be printable ASCII with no +, #, quote or backslash, and must not start with $.";
    case OUTBOX_BAD_PARTITION:
      return "The outbox needs an unencrypted partition of 24 KiB or more. If its size has changed, erase it.";
    case OUTBOX_FLASH_FAILED:
      return "The flash failed to read, program or erase. Try again, and check the power supply.";
  }
  return "Unknown status.";
}
