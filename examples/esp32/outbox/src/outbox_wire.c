#include "outbox_wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static uint32_t big_endian(const uint8_t bytes[4]) {
  return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

void outbox_dedup_key(const outbox_entry_t *entry, char key[OUTBOX_KEY_BYTES]) {
  const outbox_seed_t *seed = &entry->key.seed;
  snprintf(key, OUTBOX_KEY_BYTES, "%08" PRIx32 "%08" PRIx32 "-%08" PRIx32 "-%08" PRIx32, big_endian(seed->epoch),
           big_endian(seed->epoch + 4), entry->key.counter, big_endian(seed->boot));
}

void outbox_mqtt_topic(const outbox_entry_t *entry, char topic[OUTBOX_MQTT_TOPIC_BYTES]) {
  char key[OUTBOX_KEY_BYTES];
  outbox_dedup_key(entry, key);
  snprintf(topic, OUTBOX_MQTT_TOPIC_BYTES, "$opts/dedupKey=%s/%s", key, outbox_topic(entry));
}

static char *put_base64(char *out, const uint8_t *bytes, size_t length) {
  static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (size_t i = 0; i < length; i += 3) {
    uint8_t group[4] = {0};
    size_t taken = length - i < 3 ? length - i : 3;
    memcpy(group + 1, bytes + i, taken);
    for (size_t digit = 0; digit < 4; digit++) {
      *out++ = digit <= taken ? DIGITS[(big_endian(group) >> (18 - 6 * digit)) & 63] : '=';
    }
  }
  return out;
}

/* Base64 carries any bytes with no escaping. Consumers still get a `body` string when they are valid UTF-8. */
void outbox_json_frame(const outbox_entry_t *entry, uint32_t ref, char frame[OUTBOX_JSON_FRAME_BYTES]) {
  char key[OUTBOX_KEY_BYTES];
  outbox_dedup_key(entry, key);
  int length = snprintf(frame, OUTBOX_JSON_FRAME_BYTES,
                        "{\"op\":\"send\",\"ref\":%" PRIu32 ",\"topic\":\"%s\",\"dedupKey\":\"%s\",\"bodyBase64\":\"",
                        ref, outbox_topic(entry), key);
  strcpy(put_base64(frame + length, (const uint8_t *)outbox_body(entry), entry->body_length), "\"}");
}

outbox_verdict_t outbox_mqtt_verdict(int reason_code) {
  switch (reason_code) {
    case 0x00:
    case 0x10: /* No subscription matched. */
      return OUTBOX_STORED;
    case 0x83: /* Invalid, or too large. */
    case 0x87: /* Outside the key's topics. A bad token is refused earlier, at CONNECT. */
    case 0x90: /* An invalid topic. */
    case 0x99: /* An invalid payload. */
      return OUTBOX_REFUSED;
    default:
      return OUTBOX_TRY_LATER;
  }
}

outbox_verdict_t outbox_json_error_verdict(const char *code) {
  bool refused = strcmp(code, "invalid_request") == 0 || strcmp(code, "too_large") == 0 || strcmp(code, "forbidden") == 0;
  return refused ? OUTBOX_REFUSED : OUTBOX_TRY_LATER;
}
