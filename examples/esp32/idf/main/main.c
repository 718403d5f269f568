/* Posts a reading every period, and takes commands. Put your own work in `take_reading` and `run_command`. */
#include <inttypes.h>
#include <stdio.h>

#include "esp_log.h"
#include "esp_sleep.h"
#include "esp_system.h"
#include "esp_timer.h"
#include "esp_wifi.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "outbox_esp32.h"
#include "queue_link.h"
#include "sdkconfig.h"
#include "wifi.h"

#define PERIOD_US (CONFIG_FOLDQ_PERIOD_S * INT64_C(1000000))
#define PAUSE_MS 3000

static const char *TAG = "sensor";
static outbox_t outbox;

static void take_reading(void) {
  char body[48];
  int length = snprintf(body, sizeof body, "{\"freeHeap\":%" PRIu32 "}", esp_get_free_heap_size());
  outbox_status_t status = outbox_add(&outbox, "sensors/" CONFIG_FOLDQ_DEVICE "/heap", body, (size_t)length);
  if (status != OUTBOX_OK) ESP_LOGE(TAG, "%s", outbox_explain(status));
}

static void run_command(const char *body, size_t length) { ESP_LOGI(TAG, "Command: %.*s", (int)length, body); }

void app_main(void) {
  outbox_status_t status = outbox_open_partition(&outbox, "outbox");
  if (status != OUTBOX_OK) {
    ESP_LOGE(TAG, "%s", outbox_explain(status));
    return;
  }
  wifi_start();
  queue_link_start(&outbox, run_command);

  for (int64_t due_us = 0;;) {
    if (esp_timer_get_time() >= due_us) {
      take_reading();
      due_us = esp_timer_get_time() + PERIOD_US;
    }
    if (queue_link_send_next()) continue;
    /* Spaces out retries, and gives waiting commands time to arrive before a sleep. */
    vTaskDelay(pdMS_TO_TICKS(PAUSE_MS));
#ifdef CONFIG_FOLDQ_DEEP_SLEEP
    queue_link_stop();
    esp_wifi_stop();
    esp_deep_sleep(PERIOD_US);
#endif
  }
}
