#include "queue_link.h"

#include <stdlib.h>
#include <string.h>

#include "esp_crt_bundle.h"
#include "esp_log.h"
#include "freertos/FreeRTOS.h"
#include "freertos/event_groups.h"
#include "freertos/queue.h"
#include "mqtt_client.h"
#include "outbox_wire.h"
#include "sdkconfig.h"

#define PACKET_BYTES 2048
#define CONNECT_WAIT_MS 15000
#define REPLY_WAIT_MS 15000
#define SESSION_EXPIRY_S (30 * 24 * 3600)
#define CONNECTED_BIT 1u

typedef struct {
  int packet_id;
  int reason_code;
} puback_t;

static const char *TAG = "foldq";
static outbox_t *outbox;
static command_handler_t run_command;
static esp_mqtt_client_handle_t client;
static EventGroupHandle_t state;
static QueueHandle_t pubacks;

/* The caller frees it. The server's properties follow the sender's, so the last of that name is the one to trust. */
static char *message_id(mqtt5_user_property_handle_t properties) {
  uint8_t count = esp_mqtt5_client_get_user_property_count(properties);
  esp_mqtt5_user_property_item_t *items = calloc(count, sizeof *items);
  char *id = NULL;
  if (items && esp_mqtt5_client_get_user_property(properties, items, &count) == ESP_OK) {
    for (int i = count - 1; i >= 0; i--) {
      if (!id && strcmp(items[i].key, "foldq-id") == 0) id = (char *)items[i].value;
      else free((char *)items[i].value);
      free((char *)items[i].key);
    }
  }
  free(items);
  return id;
}

/* esp-mqtt acks whatever happens here, so a command whose id cannot be checked is run rather than lost. */
static void on_command(const esp_mqtt_event_t *event) {
  char *id = message_id(event->property->user_property);
  bool handled = false;
  if (!id || outbox_was_handled(outbox, id, &handled) != OUTBOX_OK) ESP_LOGW(TAG, "This command may be a repeat.");
  if (!handled) {
    run_command(event->data, (size_t)event->data_len);
    outbox_status_t status = id ? outbox_remember_handled(outbox, id) : OUTBOX_OK;
    if (status != OUTBOX_OK) ESP_LOGE(TAG, "%s", outbox_explain(status));
  }
  free(id);
}

static void on_error(const esp_mqtt_error_codes_t *error) {
  if (error->error_type == MQTT_ERROR_TYPE_CONNECTION_REFUSED) {
    ESP_LOGE(TAG, "The server refused to connect (0x%02x). Check the token and the board's name.",
             (unsigned)error->connect_return_code);
  } else if (error->error_type == MQTT_ERROR_TYPE_SUBSCRIBE_FAILED) {
    ESP_LOGE(TAG, "The server refused the subscription. The key needs `consume`, and the commands topic.");
  }
}

static void on_event(void *argument, esp_event_base_t base, int32_t id, void *data) {
  const esp_mqtt_event_t *event = data;
  switch (id) {
    case MQTT_EVENT_CONNECTED:
      /* Even when the session was stored: the last connection may have ended before its SUBSCRIBE arrived. */
      esp_mqtt_client_subscribe_single(event->client, "commands/" CONFIG_FOLDQ_DEVICE, 1);
      xEventGroupSetBits(state, CONNECTED_BIT);
      break;
    case MQTT_EVENT_DISCONNECTED:
      xEventGroupClearBits(state, CONNECTED_BIT);
      break;
    case MQTT_EVENT_PUBLISHED: {
      puback_t puback = {event->msg_id, (int)event->reason_code};
      xQueueSend(pubacks, &puback, 0);
      break;
    }
    case MQTT_EVENT_DATA:
      on_command(event);
      break;
    case MQTT_EVENT_SUBSCRIBED:
    case MQTT_EVENT_ERROR:
      on_error(event->error_handle);
      break;
    default:
      break;
  }
}

static void set_connect_properties(void) {
  esp_mqtt5_connection_property_config_t properties = {
      .session_expiry_interval = SESSION_EXPIRY_S,
      /* The server dead-letters a larger command, so none reaches `on_command` in pieces. */
      .maximum_packet_size = PACKET_BYTES,
      .receive_maximum = 1,
  };
  esp_mqtt5_user_property_item_t ask_for_ids = {"foldq-metadata", "true"};
  ESP_ERROR_CHECK(esp_mqtt5_client_set_user_property(&properties.user_property, &ask_for_ids, 1));
  ESP_ERROR_CHECK(esp_mqtt5_client_set_connect_property(client, &properties));
  esp_mqtt5_client_delete_user_property(properties.user_property);
}

void queue_link_start(outbox_t *opened, command_handler_t handler) {
  const esp_mqtt_client_config_t config = {
      .broker = {.address.uri = CONFIG_FOLDQ_URL, .verification.crt_bundle_attach = esp_crt_bundle_attach},
      .credentials = {.client_id = CONFIG_FOLDQ_DEVICE,
                      .username = CONFIG_FOLDQ_DEVICE,
                      .authentication.password = CONFIG_FOLDQ_TOKEN},
      .session = {.protocol_ver = MQTT_PROTOCOL_V_5,
                  .disable_clean_session = true,
                  .keepalive = 60,
                  .message_retransmit_timeout = REPLY_WAIT_MS},
      .network.reconnect_timeout_ms = 3000,
      .buffer.size = PACKET_BYTES,
  };
  outbox = opened;
  run_command = handler;
  state = xEventGroupCreate();
  pubacks = xQueueCreate(8, sizeof(puback_t));
  client = esp_mqtt_client_init(&config);
  ESP_ERROR_CHECK(state && pubacks && client ? ESP_OK : ESP_ERR_NO_MEM);
  set_connect_properties();
  ESP_ERROR_CHECK(esp_mqtt_client_register_event(client, MQTT_EVENT_ANY, on_event, NULL));
  ESP_ERROR_CHECK(esp_mqtt_client_start(client));
}

static outbox_verdict_t publish(const outbox_entry_t *entry) {
  char topic[OUTBOX_MQTT_TOPIC_BYTES];
  outbox_mqtt_topic(entry, topic);
  xQueueReset(pubacks);
  /* Given a length of 0, esp-mqtt measures the body as a string. */
  const char *body = entry->body_length > 0 ? outbox_body(entry) : "";
  int packet_id = esp_mqtt_client_publish(client, topic, body, entry->body_length, 1, 0);
  puback_t puback;
  while (packet_id > 0 && xQueueReceive(pubacks, &puback, pdMS_TO_TICKS(REPLY_WAIT_MS))) {
    if (puback.packet_id != packet_id) continue;
    if (puback.reason_code >= 0x80) ESP_LOGW(TAG, "A reading was not stored (0x%02x).", (unsigned)puback.reason_code);
    return outbox_mqtt_verdict(puback.reason_code);
  }
  return OUTBOX_TRY_LATER;
}

bool queue_link_send_next(void) {
  EventBits_t bits = xEventGroupWaitBits(state, CONNECTED_BIT, pdFALSE, pdTRUE, pdMS_TO_TICKS(CONNECT_WAIT_MS));
  if (!(bits & CONNECTED_BIT)) return false;
  outbox_entry_t entry;
  outbox_verdict_t verdict = OUTBOX_TRY_LATER;
  outbox_status_t status = outbox_peek(outbox, &entry);
  if (status == OUTBOX_OK) {
    verdict = publish(&entry);
    status = outbox_settle(outbox, &entry, verdict);
  }
  if (status != OUTBOX_OK && status != OUTBOX_EMPTY) ESP_LOGE(TAG, "%s", outbox_explain(status));
  return status == OUTBOX_SET_ASIDE || (status == OUTBOX_OK && verdict == OUTBOX_STORED);
}

void queue_link_stop(void) { esp_mqtt_client_stop(client); }
