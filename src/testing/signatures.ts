import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { blocksIn, toBlocks, type MessagesRequest } from './request.js';

const MARK = 'scripted';

const digest = (...parts: string[]) => createHash('sha256').update(parts.join('\0')).digest('base64url');

// Neither the order of keys nor a cache breakpoint counts as a change.
const normalised = (value: unknown) => stringify(value, (key, inner) => (key === 'cache_control' ? undefined : inner));

/** Hashes all that comes before each message, and before the reply. Thinking is left out, since it may be dropped. */
function hashPrefixes({ system, tools, messages }: MessagesRequest): string[] {
  let prefix = digest(normalised({ system: toBlocks(system), tools: tools ?? [] }) ?? '');
  const prefixes = [prefix];
  for (const message of messages) {
    for (const block of blocksIn(message)) {
      if (block.type !== 'thinking') prefix = digest(prefix, message.role, normalised(block) ?? '');
    }
    prefixes.push(prefix);
  }
  return prefixes;
}

export function signThinking(request: MessagesRequest, thought: string): string {
  return [MARK, hashPrefixes(request).at(-1), digest(thought)].join('.');
}

/** Signatures that a script supplied itself, such as recorded ones, are taken on trust. */
export function signatureProblem(request: MessagesRequest): string | undefined {
  let prefixes: string[] | undefined;
  for (const [i, message] of request.messages.entries()) {
    for (const [j, block] of blocksIn(message).entries()) {
      if (block.type !== 'thinking') continue;
      const [mark, prefix, thought] = block.signature.split('.');
      if (mark !== MARK) continue;
      const at = `messages.${i}.content.${j}`;
      if (thought !== digest(block.thinking)) {
        return `${at}: \`thinking\` or \`redacted_thinking\` blocks in the latest assistant message cannot be modified`;
      }
      prefixes ??= hashPrefixes(request);
      if (prefix !== prefixes[i]) {
        return `${at}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
      }
    }
  }
  return undefined;
}
