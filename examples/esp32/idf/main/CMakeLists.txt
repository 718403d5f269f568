idf_component_register(
  SRCS main.c queue_link.c wifi.c
  PRIV_REQUIRES esp_event esp_netif esp_timer esp_wifi mbedtls nvs_flash outbox
)
