#include "outbox_esp32.h"

#include "bootloader_random.h"
#include "esp_partition.h"
#include "esp_random.h"

static bool partition_read(void *partition, uint32_t address, void *bytes, size_t length) {
  return esp_partition_read(partition, address, bytes, length) == ESP_OK;
}

static bool partition_program(void *partition, uint32_t address, const void *bytes, size_t length) {
  return esp_partition_write(partition, address, bytes, length) == ESP_OK;
}

static bool partition_erase(void *partition, uint32_t address) {
  return esp_partition_erase_range(partition, address, FLASH_SECTOR_BYTES) == ESP_OK;
}

outbox_status_t outbox_open_partition(outbox_t *outbox, const char *label) {
  const esp_partition_t *partition = esp_partition_find_first(ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY, label);
  /* Encrypted flash cannot have single bits cleared. */
  if (!partition || partition->encrypted) return OUTBOX_BAD_PARTITION;

  /* With the radio off, the generator is truly random only between these calls. */
  outbox_seed_t seed;
  bootloader_random_enable();
  esp_fill_random(&seed, sizeof seed);
  bootloader_random_disable();

  nor_flash_t flash = {partition_read, partition_program, partition_erase, (void *)partition,
                       partition->size / FLASH_SECTOR_BYTES};
  return outbox_open(outbox, &flash, &seed);
}
