import { useEffect } from "preact/hooks";
import { call } from "../data/api.ts";
import { useAction } from "../data/loading.ts";
import { useTitle } from "../data/route.ts";
import { signIn } from "../data/session.ts";
import { Button, Problem } from "../parts/basics.tsx";
import { Field, Form, type Values } from "../parts/form.tsx";

export function SignIn({ ended }: { ended: string | undefined }) {
  useTitle("Sign in");
  useEffect(() => document.querySelector("input")?.focus(), []);
  const check = useAction(async ({ token: typed = "", remember }: Values) => {
    const token = typed.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error("A token is printable ASCII. Copy it again.");
    await call("GET", "/v1/queues?limit=1", undefined, token);
    signIn(token, remember !== undefined);
  });
  return (
    <main class="sign-in">
      <h1 class="brand">Foldq</h1>
      <Form layout="stack panel" onSubmit={check.run}>
        <Field
          label="Token"
          name="token"
          type="password"
          required
          hint="The admin token, FOLDQ_ADMIN_TOKEN, or a key with the read action. A local server prints its token as it starts."
        />
        <label>
          <input type="checkbox" name="remember" /> Stay signed in on this browser
        </label>
        <Problem error={check.error ?? (ended ? new Error(ended) : undefined)} />
        <Button tone="primary" disabled={check.isBusy}>
          Sign in
        </Button>
      </Form>
    </main>
  );
}
