#pragma once

#define WIFI_NAME ""
#define WIFI_PASSWORD ""

#define FOLDQ_HOST "foldq.example.workers.dev"
#define FOLDQ_QUEUE "fleet"
#define FOLDQ_DEVICE "d7"  // The key's clientId.
#define FOLDQ_TOKEN ""

constexpr uint32_t PERIOD_MS = 60000;
constexpr bool DEEP_SLEEP = false;

// The roots that may sign the host's certificate, as PEM, one after another. Nothing connects until they are here.
constexpr char ROOT_CERTIFICATES[] = R"(
)";
