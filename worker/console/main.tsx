import { render } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { asError } from "./data/api.ts";
import { HOME, route } from "./data/route.ts";
import { session, signOut } from "./data/session.ts";
import { Keys } from "./pages/keys.tsx";
import { QueuePage } from "./pages/queue.tsx";
import { Queues } from "./pages/queues.tsx";
import { SignIn } from "./pages/sign-in.tsx";
import { Button, Empty, Problem } from "./parts/basics.tsx";
import { Shortcuts } from "./parts/shortcuts.tsx";
import { ThemeButton } from "./parts/theme.tsx";

function Page({ parts: [section, name, tab, id] }: { parts: string[] }) {
  const [fault, retry] = useErrorBoundary((error) => console.error(error));
  if (fault) {
    return (
      <Problem error={new Error(`The console could not draw this page: ${asError(fault).message}`)} retry={retry} />
    );
  }
  if (section === "keys") return <Keys />;
  if (section === "queues" && name) return <QueuePage name={name} tab={tab} id={id} />;
  if (section === undefined || section === "queues") return <Queues />;
  return (
    <Empty title="There is no such page">
      <a href={HOME}>See all queues</a>.
    </Empty>
  );
}

function Console() {
  const { token, ended } = session.use();
  const { parts } = route.use();
  if (token === null) return <SignIn ended={ended} />;
  const isKeys = parts[0] === "keys";
  return (
    <>
      <header class="top">
        <span class="brand">Foldq</span>
        <nav aria-label="Main">
          <a href={HOME} aria-current={isKeys ? undefined : "page"}>
            Queues
          </a>
          <a href={`${HOME}/keys`} aria-current={isKeys ? "page" : undefined}>
            Keys
          </a>
        </nav>
        <Shortcuts />
        <ThemeButton />
        <Button tone="quiet" onClick={() => signOut()}>
          Sign out
        </Button>
      </header>
      <main>
        <Page key={parts.slice(0, 2).join("/")} parts={parts} />
      </main>
    </>
  );
}

render(<Console />, document.body.appendChild(document.createElement("div")));
