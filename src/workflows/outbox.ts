import { signal } from './schedule.js';

/** Temporal delivers signals that overlap in any order. These go one at a time, so the latest news arrives last. */
export class Outbox {
  #underWay: Promise<boolean> | undefined;

  /** Gives whether the signal arrived. */
  send(id: string, name: string, value: unknown): Promise<boolean> {
    const send = () => signal(id, name, value);
    const sent = this.#underWay ? this.#underWay.then(send) : send();
    this.#underWay = sent;
    void sent.then(() => this.#underWay === sent && (this.#underWay = undefined));
    return sent;
  }
}
