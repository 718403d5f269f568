/* Runs the rule named on the command line. */
#include "fake_flash.h"

static outbox_status_t add(const char *body) { return outbox_add(&outbox, "sensors/d7", body, strlen(body)); }

static outbox_entry_t oldest(void) {
  outbox_entry_t entry;
  CHECK(outbox_peek(&outbox, &entry) == OUTBOX_OK);
  return entry;
}

static outbox_status_t answer(outbox_verdict_t verdict) {
  outbox_entry_t entry = oldest();
  return outbox_settle(&outbox, &entry, verdict);
}

static bool oldest_is(const char *body) {
  outbox_entry_t entry = oldest();
  return entry.body_length == strlen(body) && memcmp(outbox_body(&entry), body, strlen(body)) == 0;
}

static void next_key(char *key) {
  CHECK(boot() == OUTBOX_OK && add("x") == OUTBOX_OK);
  outbox_entry_t entry = oldest();
  outbox_dedup_key(&entry, key);
  CHECK(answer(OUTBOX_STORED) == OUTBOX_OK);
}

static void keys(void) {
  static uint8_t image[sizeof cells];
  char last[OUTBOX_KEY_BYTES], key[OUTBOX_KEY_BYTES], first[OUTBOX_KEY_BYTES];
  next_key(first);
  strcpy(last, first);
  for (int i = 0; i < 300; i++, strcpy(last, key)) {
    memcpy(image, cells, sizeof cells);
    next_key(key);
    CHECK(strlen(key) == 34 && strcmp(last, key) < 0 && memcmp(first, key, 16) == 0);
  }
  memcpy(cells, image, sizeof cells);
  next_key(key);
  CHECK(strcmp(last, key) != 0);
  new_board(0xFF);
  next_key(key);
  CHECK(memcmp(first, key, 16) != 0);
}

static void full(void) {
  CHECK(add("first") == OUTBOX_OK);
  for (int i = 1; i < 32; i++) CHECK(add("x") == OUTBOX_OK);
  CHECK(add("x") == OUTBOX_FULL && boot() == OUTBOX_OK && add("x") == OUTBOX_FULL && oldest_is("first"));
  for (int i = 0; i < 16; i++) CHECK(add("x") == OUTBOX_FULL && answer(OUTBOX_STORED) == OUTBOX_OK);
  CHECK(add("x") == OUTBOX_OK);
}

static void refusals(void) {
  CHECK(add("bad") == OUTBOX_OK && add("good") == OUTBOX_OK);
  for (int i = 0; i < 2; i++) CHECK(answer(OUTBOX_REFUSED) == OUTBOX_OK && boot() == OUTBOX_OK && oldest_is("bad"));
  CHECK(answer(OUTBOX_REFUSED) == OUTBOX_SET_ASIDE && boot() == OUTBOX_OK && oldest_is("good"));
  outbox_entry_t entry;
  CHECK(outbox_peek_aside(&outbox, &entry) == OUTBOX_OK && strcmp(outbox_body(&entry), "bad") == 0);
  CHECK(outbox_discard_aside(&outbox) == OUTBOX_OK && outbox_discard_aside(&outbox) == OUTBOX_EMPTY);
}

static void blameless(void) {
  const char *codes[] = {"queue_full", "overloaded", "unavailable", "unauthorized", "queue_not_found", "new_code", ""};
  const int reasons[] = {0x80, 0x91, 0x97, -1};
  CHECK(add("good") == OUTBOX_OK);
  long before = operations;
  for (int i = 0; i < 100; i++) {
    CHECK(answer(outbox_json_error_verdict(codes[i % 7])) == OUTBOX_OK);
    CHECK(answer(outbox_mqtt_verdict(reasons[i % 4])) == OUTBOX_OK);
  }
  CHECK(oldest_is("good") && operations == before);
  CHECK(outbox_json_error_verdict("too_large") == OUTBOX_REFUSED && outbox_mqtt_verdict(0x87) == OUTBOX_REFUSED);
  CHECK(outbox_mqtt_verdict(0) == OUTBOX_STORED && outbox_mqtt_verdict(0x10) == OUTBOX_STORED);
}

static void aside_full(void) {
  for (int i = 0; i <= 32; i++) {
    CHECK(add("bad") == OUTBOX_OK && answer(OUTBOX_REFUSED) == OUTBOX_OK && answer(OUTBOX_REFUSED) == OUTBOX_OK);
    CHECK(answer(OUTBOX_REFUSED) == (i < 32 ? OUTBOX_SET_ASIDE : OUTBOX_ASIDE_FULL));
  }
  for (int i = 0; i < 40; i++) CHECK(answer(OUTBOX_REFUSED) == OUTBOX_ASIDE_FULL && oldest_is("bad"));
  while (outbox_discard_aside(&outbox) == OUTBOX_OK) continue;
  CHECK(answer(OUTBOX_REFUSED) == OUTBOX_SET_ASIDE);
}

static void late_verdict(void) {
  CHECK(add("a") == OUTBOX_OK && add("b") == OUTBOX_OK);
  outbox_entry_t a = oldest();
  for (int i = 0; i < 9; i++) CHECK(outbox_settle(&outbox, &a, i < 3 ? OUTBOX_STORED : OUTBOX_REFUSED) == OUTBOX_OK);
  CHECK(oldest_is("b"));
}

static void bad_input(void) {
  const char *topics[] = {"", "$opts/x", "a/+", "a/#", "a\"b", "a\\b", "a\nb", "\xff"};
  char text[300] = {0};
  bool handled;
  for (int i = 0; i < 8; i++) CHECK(outbox_add(&outbox, topics[i], "x", 1) == OUTBOX_BAD_TOPIC);
  CHECK(outbox_add(&outbox, "t", text, 221) == OUTBOX_TOO_LARGE);
  CHECK(outbox_add(&outbox, "t", text, SIZE_MAX) == OUTBOX_TOO_LARGE);
  CHECK(outbox_add(&outbox, memset(text, 't', 222), NULL, 0) == OUTBOX_TOO_LARGE);
  text[48] = '\0';
  CHECK(outbox_remember_handled(&outbox, text) == OUTBOX_TOO_LARGE);
  CHECK(outbox_was_handled(&outbox, text, &handled) == OUTBOX_TOO_LARGE && operations == 0);
}

static void partitions(void) {
  outbox_entry_t entry;
  new_board(0x00);
  CHECK(outbox_peek(&outbox, &entry) == OUTBOX_EMPTY);
  for (size_t i = 0; i < sizeof cells; i++) cells[i] = random_byte();
  CHECK(boot() == OUTBOX_OK && outbox_peek(&outbox, &entry) == OUTBOX_EMPTY);
  for (int i = 0; i < 40; i++) CHECK(add("x") == OUTBOX_OK && oldest_is("x") && answer(OUTBOX_STORED) == OUTBOX_OK);
  sectors = 8;
  CHECK(boot() == OUTBOX_BAD_PARTITION);
  sectors = 5;
  CHECK(boot() == OUTBOX_BAD_PARTITION);
}

/* For each split of the largest entry between topic and body, prints its MQTT topic and its JSON frame. */
static void frames(void) {
  for (size_t length = 0; length < OUTBOX_TEXT_BYTES; length++) {
    char topic[256] = {0}, body[256], mqtt[OUTBOX_MQTT_TOPIC_BYTES], json[OUTBOX_JSON_FRAME_BYTES];
    for (size_t i = 0; i < length; i++) body[i] = (char)(i * 7);
    CHECK(outbox_add(&outbox, memset(topic, 't', OUTBOX_TEXT_BYTES - length), body, length) == OUTBOX_OK);
    outbox_entry_t entry = oldest();
    outbox_mqtt_topic(&entry, mqtt);
    outbox_json_frame(&entry, UINT32_MAX, json);
    printf("%s %s\n", mqtt, json);
    CHECK(answer(OUTBOX_STORED) == OUTBOX_OK);
  }
}

#define RULE(name) {#name, name}

int main(int count, char **arguments) {
  const struct {
    const char *name;
    void (*run)(void);
  } rules[] = {RULE(keys),         RULE(full),      RULE(refusals),   RULE(blameless), RULE(aside_full),
               RULE(late_verdict), RULE(bad_input), RULE(partitions), RULE(frames)};
  new_board(0xFF);
  for (size_t i = 0; count == 2 && i < sizeof rules / sizeof *rules; i++) {
    if (strcmp(arguments[1], rules[i].name) != 0) continue;
    rules[i].run();
    return 0;
  }
  return 2;
}
