import { type Command, Option } from "commander";
import { YES } from "../confirm.ts";
import { clientCommand, openQueue } from "../connection.ts";
import { EXIT, Failure } from "../failure.ts";
import { bodyPreview, MESSAGE_COLUMNS, preview } from "../message-table.ts";
import { counted, printList, report } from "../output.ts";
import { withProgress } from "../progress.ts";
import { addSelector, selectorOf } from "../selector.ts";
import { addListFlags, type ListFlags, listMessages } from "./peek.ts";
import { DRY_RUN, type PurgeFlags, purge } from "./purge.ts";

export function addDead(program: Command): void {
  const dead = program.command("dead").description("list, redrive or purge dead letters");
  const reason = () =>
    new Option("--reason <reason>", "what it died of").choices(["max-receives", "rejected", "expired"]);
  addListFlags(clientCommand(dead, "list <queue>", "list dead letters, and why each died"))
    .addOption(reason())
    .action(list);
  addSelector(clientCommand(dead, "redrive <queue>", "make dead letters ready again; expired ones need a selector"))
    .addOption(reason())
    .option(...DRY_RUN)
    .action(redrive);
  addSelector(clientCommand(dead, "purge <queue>", "remove dead letters"))
    .addOption(reason())
    .option(...DRY_RUN)
    .option(...YES)
    .action((name: string, flags: PurgeFlags) => purge(name, flags, ["dead"]));
}

async function list(name: string, flags: ListFlags & Pick<PurgeFlags, "reason">): Promise<void> {
  await printList(
    flags,
    listMessages(name, flags, { state: ["dead"], reason: flags.reason }),
    {
      ...MESSAGE_COLUMNS,
      ...(flags.subscription === "*" && { SUBSCRIPTION: ({ subscription }) => subscription }),
      REASON: ({ dead }) => dead?.reason,
      ERROR: ({ dead }) => dead?.error && preview(dead.error),
      BODY: bodyPreview,
    },
    "No dead letters.",
  );
}

async function redrive(name: string, flags: PurgeFlags): Promise<void> {
  const { reason, dryRun } = flags;
  const queue = await openQueue(flags, name);
  const result = await withProgress(
    () => (dryRun ? "Counting" : "Redriving"),
    () => queue.redrive({ ...selectorOf(flags), reason, dryRun }),
  );
  await report(flags, result, `${dryRun ? "Would redrive" : "Redrove"} ${counted(result.count, "dead letter")}.`);
  if (result.skipped > 0 && !dryRun) {
    throw new Failure(
      `${result.skipped} more did not fit under maxDepth. Redrive again when there is room.`,
      EXIT.tryLater,
    );
  }
}
