/* The outbox on an ESP32's own flash, under ESP-IDF or Arduino. */
#ifndef FOLDQ_OUTBOX_ESP32_H
#define FOLDQ_OUTBOX_ESP32_H

#include "outbox.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Takes over the data partition with this label. Call it before Wi-Fi or the ADC starts: it borrows the ADC's noise. */
outbox_status_t outbox_open_partition(outbox_t *outbox, const char *label);

#ifdef __cplusplus
}
#endif
#endif
