/*
 * Keeps readings in flash until the queue has stored them, and remembers the ids of handled commands.
 * It has no heap and no lock. One task may work on readings while another works on commands: they share no state.
 */
#ifndef FOLDQ_OUTBOX_H
#define FOLDQ_OUTBOX_H

#include "flash_ring.h"

#ifdef __cplusplus
extern "C" {
#endif

#define OUTBOX_MIN_SECTORS 6u
#define OUTBOX_TEXT_BYTES 221u /* For a topic and a body together. */
#define OUTBOX_COMMAND_ID_BYTES 47u
#define OUTBOX_MAX_REFUSALS 3u

/* Both are drawn afresh at each boot, from a true source of randomness. */
typedef struct {
  uint8_t epoch[8]; /* Used only if the flash holds none. */
  uint8_t boot[4];  /* Keeps keys new even if an old image of the flash, counter and all, is written back. */
} outbox_seed_t;

typedef struct {
  outbox_seed_t seed;
  uint32_t counter;
} outbox_key_t;

typedef struct {
  outbox_key_t key;
  uint8_t topic_length;
  uint8_t body_length;
  char text[OUTBOX_TEXT_BYTES + 1]; /* The topic, a NUL, and the body. */
} outbox_entry_t;

typedef struct {
  flash_ring_t waiting, aside, commands;
  outbox_seed_t seed;
} outbox_t;

typedef enum {
  OUTBOX_STORED,    /* The queue has it, from this try or an earlier one. */
  OUTBOX_TRY_LATER, /* Not the entry's fault: the link, the token, or a full queue. */
  OUTBOX_REFUSED,   /* The server read this entry and said no. */
} outbox_verdict_t;

static inline const char *outbox_topic(const outbox_entry_t *entry) { return entry->text; }
static inline const char *outbox_body(const outbox_entry_t *entry) { return entry->text + entry->topic_length + 1; }

outbox_status_t outbox_open(outbox_t *outbox, const nor_flash_t *flash, const outbox_seed_t *seed);

/* After OUTBOX_OK the reading survives a power cut. A full outbox refuses the new one, and keeps the old. */
outbox_status_t outbox_add(outbox_t *outbox, const char *topic, const void *body, size_t body_length);

/* The oldest reading, which stays until it is settled. */
outbox_status_t outbox_peek(outbox_t *outbox, outbox_entry_t *entry);

/* Gives OUTBOX_SET_ASIDE for the last refusal allowed. A verdict on an entry that has already left changes nothing. */
outbox_status_t outbox_settle(outbox_t *outbox, const outbox_entry_t *entry, outbox_verdict_t verdict);

/* The oldest entry that was set aside. They are kept until discarded. */
outbox_status_t outbox_peek_aside(outbox_t *outbox, outbox_entry_t *entry);
outbox_status_t outbox_discard_aside(outbox_t *outbox);

/* Ask before running a command, and remember it after. The last 64 are kept, less one for each torn write. */
outbox_status_t outbox_was_handled(const outbox_t *outbox, const char *id, bool *handled);
outbox_status_t outbox_remember_handled(outbox_t *outbox, const char *id);

/* The cause and the cure, for a log. */
const char *outbox_explain(outbox_status_t status);

#ifdef __cplusplus
}
#endif
#endif
