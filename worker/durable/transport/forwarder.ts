import { isRefusal, type Refusal } from "../core/refusals.ts";
import { type Offer, offerFor, type TransferAnswer, targetsOf } from "../core/rules/forwarding.ts";
import type { Runner } from "../runner.ts";
import type { Chore } from "../upkeep.ts";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;

export type MakeOffer = (target: string, offer: Offer) => Promise<TransferAnswer[] | Refusal>;

/** Carries dead letters to their `deadLetterQueue`. A target that cannot be reached holds up no other. */
export class Forwarder implements Chore {
  private readonly retries = new Map<string, { at: number; waitMs: number }>();

  constructor(
    private readonly runner: Runner,
    private readonly makeOffer: MakeOffer,
  ) {}

  dueAt(): number | undefined {
    const { state } = this.runner.engine;
    const targets = state ? targetsOf(state) : [];
    return targets.length > 0 ? Math.min(...targets.map((target) => this.retryAt(target))) : undefined;
  }

  async step(): Promise<unknown> {
    const { engine } = this.runner;
    // Through the runner, so that only what is stored is offered.
    const next = await this.runner.perform(() => {
      const { state } = engine;
      const target = state && targetsOf(state).find((each) => this.retryAt(each) <= engine.now());
      return state && target ? { target, offer: offerFor(state, target) } : undefined;
    });
    if (next === undefined || isRefusal(next)) return next;

    const { target, offer } = next;
    const answers = await this.answersTo(target, offer);
    if (answers) {
      this.retries.delete(target);
      return await this.runner.run({ type: "settleTransfers", source: offer.source, answers });
    }
    const waitMs = Math.min(LONGEST_RETRY_MS, 2 * (this.retries.get(target)?.waitMs ?? FIRST_RETRY_MS / 2));
    return await this.runner.perform(() => void this.retries.set(target, { at: engine.now() + waitMs, waitMs }));
  }

  /** Undefined when it is not known what the target did. */
  private async answersTo(target: string, offer: Offer): Promise<TransferAnswer[] | undefined> {
    const reply = await this.makeOffer(target, offer).catch((error) => console.error(error));
    if (!isRefusal(reply)) return reply ?? undefined;
    if (reply.error.code !== "queue_not_found") return undefined;
    const refusal = `There is no queue named ${target}.`;
    return offer.transfers.map(({ number, delivery }) => ({ number, delivery, refusal }));
  }

  private retryAt(target: string): number {
    return this.retries.get(target)?.at ?? 0;
  }
}
