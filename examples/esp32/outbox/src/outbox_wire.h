/* An entry as each protocol sends it, and what each protocol's answers mean for it. */
#ifndef FOLDQ_OUTBOX_WIRE_H
#define FOLDQ_OUTBOX_WIRE_H

#include "outbox.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each holds the largest entry, and a NUL. */
#define OUTBOX_KEY_BYTES 35u
#define OUTBOX_MQTT_TOPIC_BYTES 272u
#define OUTBOX_JSON_FRAME_BYTES 448u

/* EPOCH-COUNTER-BOOT, in hex of fixed width, so that one board's keys sort in the order it made them. */
void outbox_dedup_key(const outbox_entry_t *entry, char key[OUTBOX_KEY_BYTES]);

void outbox_mqtt_topic(const outbox_entry_t *entry, char topic[OUTBOX_MQTT_TOPIC_BYTES]);

void outbox_json_frame(const outbox_entry_t *entry, uint32_t ref, char frame[OUTBOX_JSON_FRAME_BYTES]);

/* For the reason code of the entry's own MQTT 5 PUBACK. */
outbox_verdict_t outbox_mqtt_verdict(int reason_code);

/* For the `error.code` of the reply that has the entry's `ref`. */
outbox_verdict_t outbox_json_error_verdict(const char *code);

#ifdef __cplusplus
}
#endif
#endif
