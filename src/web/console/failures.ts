/** A batch's triage counts each tool's errors. Its page also says what they were. */
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Triage } from '../../client/index.js';
import { brief } from '../../common/text.js';
import { readCalls } from '../../history/calls.js';
import { RunReader } from '../../history/reader.js';
import { joinText } from '../../log/content.js';

export interface Failures extends Triage {
  /** `messages` are those of the example. */
  toolErrors: (Triage['toolErrors'][number] & { messages: string[] })[];
}

export async function addMessages(temporal: Client, triage: Triage): Promise<Failures> {
  const toolErrors = await pLimit(8).map(triage.toolErrors, async (group) => {
    const failed = (await readCalls(new RunReader(temporal, group.example))).filter(({ result }) => result?.isError);
    const messages = failed.flatMap(({ tool, result }) =>
      tool === group.tool && result ? joinText(result.content) : [],
    );
    return { ...group, messages: [...new Set(messages)].slice(0, 3).map((message) => brief(message, 400)) };
  });
  return { ...triage, toolErrors };
}
