/* The board's MQTT 5 session with its queue. */
#pragma once

#include "outbox.h"

/* Runs on esp-mqtt's task, which acks when this returns. Work passed to another task is lost in a power cut. */
typedef void (*command_handler_t)(const char *body, size_t length);

/* Connects in the background, and again whenever the link is lost. */
void queue_link_start(outbox_t *outbox, command_handler_t handler);

/* Sends the oldest reading and waits for the answer. Says whether it is worth calling again at once. */
bool queue_link_send_next(void);

void queue_link_stop(void);
