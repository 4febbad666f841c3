/** What an agent takes on with a `codeMode()` among its tools. */
import { createHash } from 'node:crypto';
import type { Tool, ToolSource } from './tool.js';

/** The parts of an agent that matter here. */
interface Owner extends Partial<Record<'onApproval' | 'onAwaiting' | 'approvalTimeout', unknown>> {
  name: string;
  tools: (Tool & { subagent?: Owner })[];
  sources: ToolSource[];
  isProgram?: true;
}

export function adoptPrograms(agent: Owner): void {
  const { onApproval, onAwaiting, approvalTimeout, tools, sources } = agent;
  for (const [index, tool] of tools.entries()) {
    const program = tool.subagent;
    if (!program?.isProgram) continue;
    // Agents may share a `codeMode()`. Each has programs of its own name, whose requests go by its rules.
    const name = fitName(`${agent.name}-${tool.name}`);
    tools[index] = { ...tool, subagent: { ...program, name, onApproval, onAwaiting, approvalTimeout } };
    // The model finds a program's deferred tools as it does any others, and may then call them either way.
    tools.push(...program.tools.filter((inner) => inner.deferred && isNew(inner, tools)));
    sources.push(...program.sources.filter((source) => isNew(source, sources)).map(withOnlyDeferred));
  }
}

const isNew = ({ name }: { name: string }, known: { name: string }[]) => !known.some((each) => each.name === name);

function fitName(name: string): string {
  return name.length <= 64
    ? name
    : `${name.slice(0, 55)}-${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

/** It keeps its workspace, so that the agent's run makes the copy and all its programs share that. */
const withOnlyDeferred = (source: ToolSource): ToolSource => ({
  kind: 'source',
  name: source.name,
  workspace: source.workspace,
  async list() {
    const { tools, notices } = await source.list();
    return { tools: tools.filter(({ deferred }) => deferred), notices };
  },
  find: (name) => source.find(name),
  close: async () => {},
});
