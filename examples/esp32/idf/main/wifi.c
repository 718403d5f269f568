#include "wifi.h"

#include "esp_event.h"
#include "esp_netif.h"
#include "esp_wifi.h"
#include "nvs_flash.h"
#include "sdkconfig.h"

static void join(void *argument, esp_event_base_t base, int32_t id, void *data) {
  if (id == WIFI_EVENT_STA_START || id == WIFI_EVENT_STA_DISCONNECTED) esp_wifi_connect();
}

void wifi_start(void) {
  /* NVS holds only the radio's calibration here, which it can make again. */
  if (nvs_flash_init() != ESP_OK) {
    ESP_ERROR_CHECK(nvs_flash_erase());
    ESP_ERROR_CHECK(nvs_flash_init());
  }
  ESP_ERROR_CHECK(esp_netif_init());
  ESP_ERROR_CHECK(esp_event_loop_create_default());
  esp_netif_create_default_wifi_sta();

  wifi_init_config_t driver = WIFI_INIT_CONFIG_DEFAULT();
  wifi_config_t network = {.sta = {.ssid = CONFIG_FOLDQ_WIFI_SSID, .password = CONFIG_FOLDQ_WIFI_PASSWORD}};
  ESP_ERROR_CHECK(esp_wifi_init(&driver));
  ESP_ERROR_CHECK(esp_event_handler_register(WIFI_EVENT, ESP_EVENT_ANY_ID, join, NULL));
  ESP_ERROR_CHECK(esp_wifi_set_mode(WIFI_MODE_STA));
  ESP_ERROR_CHECK(esp_wifi_set_config(WIFI_IF_STA, &network));
  ESP_ERROR_CHECK(esp_wifi_start());
}
