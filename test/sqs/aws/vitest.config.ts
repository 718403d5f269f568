import { defineConfig } from "vitest/config";

// Apart from `npm test`, since these need Debian's awscli and python3-boto3.
export default defineConfig({
  test: {
    include: ["test/sqs/aws/*.test.ts"],
    globalSetup: "test/support/build.ts",
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});
