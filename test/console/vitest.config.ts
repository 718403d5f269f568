import { defineConfig } from "vitest/config";

// Apart from `npm test`, since these need Chromium.
export default defineConfig({
  test: {
    include: ["test/console/*.test.ts"],
    globalSetup: "test/support/build.ts",
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
