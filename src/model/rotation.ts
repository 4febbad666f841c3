import type { RunState } from '../log/state.js';

/** Whose turn a request takes. */
export interface Lane {
  tenant?: string;
  batch?: string;
}

/** By the label that a daily budget goes by, or else by the label `tenant`. */
export const findTenant = ({ spec, labels }: RunState): string | undefined =>
  spec?.days?.find(({ value }) => value !== undefined)?.value ?? labels?.tenant;

/** A queue in which tenants take turns, and so do the batches of one tenant. Each batch keeps its own order. */
export class Rotation<T extends Lane> {
  readonly #tenants = new Map<string | undefined, Map<string | undefined, Set<T>>>();

  add(item: T): void {
    const batches = this.#tenants.get(keyOf(item)) ?? new Map<string | undefined, Set<T>>();
    const items = batches.get(item.batch) ?? new Set();
    this.#tenants.set(keyOf(item), batches.set(item.batch, items.add(item)));
  }

  /** Its tenant and its batch go to the back. False if it was not there. */
  remove(item: T): boolean {
    const batches = this.#tenants.get(keyOf(item));
    const items = batches?.get(item.batch);
    if (!batches || !items?.delete(item)) return false;
    batches.delete(item.batch);
    this.#tenants.delete(keyOf(item));
    if (items.size > 0) batches.set(item.batch, items);
    if (batches.size > 0) this.#tenants.set(keyOf(item), batches);
    return true;
  }

  /** The first in turn that passes the test. */
  find(passes: (item: T) => boolean): T | undefined {
    for (const batches of this.#tenants.values()) {
      for (const items of batches.values()) for (const item of items) if (passes(item)) return item;
    }
    return undefined;
  }
}

/** A batch of no tenant's has a turn of its own. */
const keyOf = ({ tenant, batch }: Lane) => tenant ?? batch;
