dependencies:
  idf: ">=5.3"
  # Earlier versions do not report a PUBACK's reason code, so a refusal would look like success.
  espressif/mqtt: "^1.1.0"
