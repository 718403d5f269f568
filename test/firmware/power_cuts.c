/* Lives one board's life again and again, cut at each write and erase in each way, and checks what the server got. */
#include "fake_flash.h"

#define READINGS 75
#define COMMANDS 135
#define COMMANDS_CHECKED_AFTER_A_CUT 63

/* What the world knows, which a power cut does not touch. */
static struct {
  int next_reading, next_command, last_stored, fulls;
  bool accepted[READINGS], settled[READINGS];
  int stored[READINGS], refusals[READINGS];
  char keys[READINGS][OUTBOX_KEY_BYTES];
} world;

static bool is_bad(int reading) { return reading % 4 == 3; }

static size_t body_of(int reading, char *body) {
  size_t length = 1 + (size_t)reading * 37 % 200;
  for (size_t i = 0; i < length; i++) body[i] = (char)(reading + (int)i * 51);
  return length;
}

static int identify(const outbox_entry_t *entry) {
  char body[256], key[OUTBOX_KEY_BYTES];
  int reading = (uint8_t)outbox_body(entry)[0];
  CHECK(reading < world.next_reading && strcmp(outbox_topic(entry), "sensors/d7") == 0);
  CHECK(body_of(reading, body) == entry->body_length && memcmp(body, outbox_body(entry), entry->body_length) == 0);
  outbox_dedup_key(entry, key);
  if (!world.keys[reading][0]) strcpy(world.keys[reading], key);
  CHECK(strcmp(world.keys[reading], key) == 0);
  return reading;
}

static bool failed(outbox_status_t status) { return status == OUTBOX_FLASH_FAILED && cut_is_an_error; }

static bool send_one(void) {
  outbox_entry_t entry;
  outbox_status_t status = outbox_peek(&outbox, &entry);
  if (status == OUTBOX_EMPTY) return false;
  CHECK(status == OUTBOX_OK);
  int reading = identify(&entry);
  CHECK(!world.settled[reading] && reading >= world.last_stored);
  world.last_stored = reading;
  if (is_bad(reading)) world.refusals[reading]++;
  else world.stored[reading] = 1;
  status = outbox_settle(&outbox, &entry, is_bad(reading) ? OUTBOX_REFUSED : OUTBOX_STORED);
  CHECK(status == OUTBOX_OK || status == OUTBOX_SET_ASIDE || failed(status));
  world.settled[reading] = status == (is_bad(reading) ? OUTBOX_SET_ASIDE : OUTBOX_OK);
  return true;
}

/* Offline until the outbox is full, and then online only long enough to make room. */
static void add_readings(void) {
  while (world.next_reading < READINGS) {
    char body[256];
    int reading = world.next_reading++;
    outbox_status_t status;
    while ((status = outbox_add(&outbox, "sensors/d7", body, body_of(reading, body))) == OUTBOX_FULL) {
      world.fulls++;
      CHECK(send_one());
    }
    CHECK(status == OUTBOX_OK || failed(status));
    world.accepted[reading] = status == OUTBOX_OK;
  }
  while (send_one()) continue;
}

static const char *command_id(int command) {
  static char id[32];
  snprintf(id, sizeof id, "command-%d", command);
  return id;
}

static bool was_handled(int command) {
  bool handled;
  CHECK(outbox_was_handled(&outbox, command_id(command), &handled) == OUTBOX_OK);
  return handled;
}

static void check_commands(void) {
  CHECK(!was_handled(world.next_command + 1));
  for (int age = 1; age <= COMMANDS_CHECKED_AFTER_A_CUT && age <= world.next_command; age++) {
    CHECK(was_handled(world.next_command - age));
  }
}

static void handle_commands(void) {
  while (world.next_command < COMMANDS) {
    outbox_status_t status = outbox_remember_handled(&outbox, command_id(world.next_command));
    CHECK(status == OUTBOX_OK || failed(status));
    if (status == OUTBOX_OK) world.next_command++;
  }
}

static void check_readings(void) {
  outbox_entry_t entry;
  int aside[READINGS] = {0};
  CHECK(world.fulls > 0 && outbox_peek(&outbox, &entry) == OUTBOX_EMPTY);
  while (outbox_peek_aside(&outbox, &entry) == OUTBOX_OK) {
    aside[identify(&entry)]++;
    CHECK(outbox_discard_aside(&outbox) == OUTBOX_OK);
  }
  int unaccepted = 0;
  const char *last_key = "";
  for (int reading = 0; reading < READINGS; reading++) {
    unaccepted += !world.accepted[reading];
    if (!world.keys[reading][0]) {
      CHECK(!world.accepted[reading]);
      continue;
    }
    CHECK(strcmp(last_key, world.keys[reading]) < 0);
    last_key = world.keys[reading];
    if (!is_bad(reading)) CHECK(world.stored[reading] == 1 && aside[reading] == 0);
    else CHECK(aside[reading] >= 1 && world.refusals[reading] >= (int)OUTBOX_MAX_REFUSALS);
    /* A driver that reports failure for a write that worked can cause a second copy. A power cut cannot. */
    CHECK(aside[reading] <= (cut_is_an_error && tear != UNTOUCHED ? 2 : 1));
  }
  CHECK(unaccepted <= 1);
}

static void live(bool commands) {
  memset(&world, 0, sizeof world);
  new_board(0xFF);
  if (setjmp(power_cut)) {
    CHECK(boot() == OUTBOX_OK);
    if (commands) check_commands();
  }
  if (commands) handle_commands();
  else add_readings();
  CHECK(cut_at < operations);
  CHECK(boot() == OUTBOX_OK);
}

int main(int count, char **arguments) {
  CHECK(count == 3);
  bool commands = strcmp(arguments[1], "commands") == 0;
  cut_is_an_error = strcmp(arguments[2], "error") == 0;
  live(commands);
  long total = operations, total_erases = erases, lives = 0;
  for (long at = 0; at < total; at++) {
    for (tear = 0; tear < TEARS; tear++, lives++) {
      cut_at = at;
      live(commands);
      if (commands) CHECK(was_handled(COMMANDS - 1) && was_handled(COMMANDS - COMMANDS_CHECKED_AFTER_A_CUT));
      else check_readings();
    }
  }
  printf("{\"operations\":%ld,\"erases\":%ld,\"lives\":%ld}\n", total, total_erases, lives);
}
