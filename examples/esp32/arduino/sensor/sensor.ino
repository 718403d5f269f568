// Posts a reading every period, and takes commands. Put your own work in takeReading and runCommand.
#include <ArduinoJson.h>
#include <WebSocketsClient.h>
#include <WiFi.h>
#include <esp_sleep.h>
#include <outbox_esp32.h>
#include <outbox_wire.h>

#include "settings.h"

constexpr uint32_t REPLY_WAIT_MS = 15000;
constexpr uint32_t CONNECT_WAIT_MS = 20000;
constexpr uint32_t PAUSE_MS = 3000;
constexpr uint32_t PING_EVERY_MS = 10000;

WebSocketsClient ws;
outbox_t outbox;
outbox_entry_t inFlight;
uint32_t lastRef = 0;
uint32_t awaitedRef = 0;  // 0 when no reading is in flight.
bool paused = false;
uint32_t readAt, sentAt, pausedAt, pingedAt, heardAt, progressAt;

bool elapsed(uint32_t since, uint32_t ms) { return millis() - since >= ms; }

bool succeeded(outbox_status_t status) {
  if (status != OUTBOX_OK && status != OUTBOX_EMPTY) Serial.println(outbox_explain(status));
  return status == OUTBOX_OK;
}

void takeReading() {
  char body[48];
  int length = snprintf(body, sizeof body, "{\"freeHeap\":%lu}", (unsigned long)ESP.getFreeHeap());
  succeeded(outbox_add(&outbox, "sensors/" FOLDQ_DEVICE "/heap", body, length));
  readAt = millis();
}

// The server disconnects a consumer that is silent for a whole lease, so call this during a long command.
void keepAlive() {
  if (!elapsed(pingedAt, PING_EVERY_MS)) return;
  ws.sendTXT("ping");
  pingedAt = millis();
}

// Return false to have it tried again later, and dead-lettered in the end.
bool runCommand(const char *body) {
  Serial.printf("Command: %s\n", body);
  return true;
}

bool runOnce(const char *id, const char *body) {
  bool handled;
  if (!body || !succeeded(outbox_was_handled(&outbox, id, &handled))) return false;
  if (handled) return true;
  if (!runCommand(body)) return false;
  succeeded(outbox_remember_handled(&outbox, id));
  return true;
}

void onCommand(const char *id, const char *body, const char *receipt) {
  char frame[160];
  snprintf(frame, sizeof frame, "{\"op\":\"%s\",\"receipts\":[\"%s\"]}", runOnce(id, body) ? "ack" : "nack", receipt);
  ws.sendTXT(frame);
  heardAt = progressAt = millis();
}

void pauseSending() {
  paused = true;
  pausedAt = millis();
}

void onVerdict(outbox_verdict_t verdict) {
  awaitedRef = 0;
  if (succeeded(outbox_settle(&outbox, &inFlight, verdict)) && verdict == OUTBOX_STORED) progressAt = millis();
  else pauseSending();
}

void onText(const char *text, size_t length) {
  JsonDocument frame;
  if (deserializeJson(frame, text, length)) return;  // "pong" is not JSON.
  if (frame["op"] == "error") Serial.printf("Foldq: %s\n", frame["error"]["message"] | "");
  if (frame["op"] == "deliver") {
    for (JsonObject message : frame["messages"].as<JsonArray>()) {
      onCommand(message["id"] | "", message["body"].as<const char *>(), message["receipt"] | "");
    }
  } else if (awaitedRef != 0 && frame["ref"] == awaitedRef) {
    onVerdict(frame["op"] == "ok" ? OUTBOX_STORED : outbox_json_error_verdict(frame["error"]["code"] | ""));
  }
}

void onSocketEvent(WStype_t type, uint8_t *payload, size_t length) {
  heardAt = millis();
  if (type == WStype_TEXT) onText((const char *)payload, length);
  if (type == WStype_DISCONNECTED) awaitedRef = 0;
  if (type == WStype_CONNECTED) {
    // arduinoWebSockets closes on a frame over 15 KiB, so the server is told to dead-letter a large command instead.
    ws.sendTXT("{\"op\":\"subscribe\",\"consumer\":\"" FOLDQ_DEVICE "\",\"filter\":\"commands/" FOLDQ_DEVICE
               "\",\"maxInFlight\":1,\"maxFrameBytes\":8192}");
  }
}

void sendNext() {
  if (awaitedRef != 0 || (paused && !elapsed(pausedAt, PAUSE_MS))) return;
  paused = false;
  if (!succeeded(outbox_peek(&outbox, &inFlight))) return pauseSending();
  char frame[OUTBOX_JSON_FRAME_BYTES];
  awaitedRef = ++lastRef;
  sentAt = millis();
  outbox_json_frame(&inFlight, awaitedRef, frame);
  ws.sendTXT(frame);
}

// Bad Wi-Fi often leaves a socket open with nothing behind it.
bool linkIsDead() {
  return (awaitedRef != 0 && elapsed(sentAt, REPLY_WAIT_MS)) || elapsed(heardAt, PING_EVERY_MS + REPLY_WAIT_MS);
}

// When all is sent and no command has come for a moment, or when nothing is getting through.
bool mayRest() {
  outbox_entry_t next;
  if (elapsed(progressAt, CONNECT_WAIT_MS)) return true;
  return ws.isConnected() && elapsed(progressAt, PAUSE_MS) && outbox_peek(&outbox, &next) == OUTBOX_EMPTY;
}

void setup() {
  Serial.begin(115200);
  while (!succeeded(outbox_open_partition(&outbox, "outbox"))) delay(PAUSE_MS);
  takeReading();

  WiFi.begin(WIFI_NAME, WIFI_PASSWORD);
  // beginSSL would accept any certificate.
  ws.beginSslWithCA(FOLDQ_HOST, 443, "/v1/queues/" FOLDQ_QUEUE "/ws", ROOT_CERTIFICATES);
  ws.setAuthorization("Bearer " FOLDQ_TOKEN);
  ws.setReconnectInterval(PAUSE_MS);
  ws.onEvent(onSocketEvent);
}

void loop() {
  if (elapsed(readAt, PERIOD_MS)) takeReading();
  ws.loop();
  if (ws.isConnected()) {
    keepAlive();
    sendNext();
    if (linkIsDead()) ws.disconnect();
  }
  if (DEEP_SLEEP && mayRest()) {
    ws.disconnect();
    WiFi.mode(WIFI_OFF);
    esp_deep_sleep(PERIOD_MS * 1000ULL);
  }
  delay(1);
}
