import type { Client } from '@temporalio/client';

/** The page of a run or a batch in the Temporal UI, if the UI's address is known. */
export const toUiLink = ({ options }: Client, ui: string | undefined, id: string): string | undefined =>
  ui && `${ui}/namespaces/${encodeURIComponent(options.namespace)}/workflows/${encodeURIComponent(id)}`;
