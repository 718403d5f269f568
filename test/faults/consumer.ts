import { leaseOf } from "./records.ts";

const CHANCE = { reject: 0.03, nack: 0.01, abandon: 0.003 };

/** Decides the fate of each delivery that one consumer gets, and keeps the records of it. */
export class Consumer {
  constructor(
    private world,
    private protocol,
    private backlog,
  ) {
    this.dice = world.newDice();
  }

  /**
   * Takes `{body, id, receives, receipt}`s. `acts` has `ack`, `nack` and, if the protocol can, `reject`, each of which
   * takes receipts. `ack` gives `{ok}` for each, or nothing if the protocol does not confirm acks.
   */
  async handle(messages, askedAt, acts) {
    const { world, backlog } = this;
    const { records } = world;
    const leases = messages.map(leaseOf);
    records.received(backlog, leases, askedAt);
    world.count(this.protocol, "received", leases.length);

    const fates = messages.map(() => this.fate(acts));
    const having = (fate, items) => items.filter((_, i) => fates[i] === fate);
    const act = async (fate) => {
      const receipts = having(fate, messages).map(({ receipt }) => receipt);
      return receipts.length > 0 ? await acts[fate](receipts) : undefined;
    };
    const acking = having("ack", leases);
    records.acking(backlog, acking);
    const results = await act("ack");
    records.acked(
      backlog,
      acking.filter((_, i) => results?.[i].ok),
    );
    records.rejecting(backlog, having("reject", leases));
    await act("reject");
    await act("nack");
  }

  private fate(acts) {
    const { dice } = this;
    if (acts.reject && this.backlog === "work" && dice.chance(CHANCE.reject)) return "reject";
    if (dice.chance(CHANCE.nack)) return "nack";
    // Each one costs a lease's time, which would only draw out the end.
    return this.world.isProducing && dice.chance(CHANCE.abandon) ? "abandon" : "ack";
  }
}
