import type { Chunk, Part } from './protocol.js';

/** What the SDK makes of these chunks. */
export function toParts(chunks: Chunk[]): Part[] {
  const parts: (Part & { id?: string })[] = [];
  for (const chunk of chunks) {
    const step = parts.findLastIndex(({ type }) => type === 'step-start') + 1;
    const call =
      'toolCallId' in chunk ? parts.slice(step).find((part) => part.toolCallId === chunk.toolCallId) : undefined;
    const update = (fields: Partial<Part> & Record<string, unknown>) => Object.assign(call ?? {}, fields);
    const decided = (approved: boolean) => call?.approval && { id: call.approval.id, approved };
    switch (chunk.type) {
      case 'start-step':
        parts.push({ type: 'step-start' });
        break;
      case 'reset-step':
        parts.length = step;
        break;
      case 'text-start':
      case 'reasoning-start':
        parts.push({ type: chunk.type.replace('-start', ''), id: chunk.id, text: '', state: 'done' });
        break;
      case 'text-delta':
      case 'reasoning-delta':
        for (const part of parts.slice(step)) if (part.id === chunk.id) part.text += chunk.delta;
        break;
      case 'source-url':
      case 'data-ending':
        parts.push(chunk);
        break;
      case 'tool-input-available': {
        const { toolName, toolCallId, input, providerExecuted, providerMetadata: callProviderMetadata } = chunk;
        const fields = { state: 'input-available', input, providerExecuted, callProviderMetadata };
        if (call) update({ ...fields, output: undefined });
        else parts.push({ type: `tool-${toolName}`, toolCallId, ...fields });
        break;
      }
      case 'tool-approval-request':
        update({ state: 'approval-requested', approval: { id: chunk.approvalId } });
        break;
      case 'tool-output-denied':
        update({ state: 'output-denied', approval: decided(false) });
        break;
      case 'tool-output-available':
      case 'tool-output-error': {
        const outcome =
          chunk.type === 'tool-output-error'
            ? { state: 'output-error', errorText: chunk.errorText, output: undefined, approval: undefined }
            : { state: 'output-available', output: chunk.output, approval: decided(true) };
        update({ ...outcome, providerExecuted: true, resultProviderMetadata: chunk.providerMetadata });
        break;
      }
      default:
    }
  }
  return parts;
}
