import type { Context, Info } from '@temporalio/activity';
import type { Outcome } from '../../log/log.js';
import type { Spend } from '../../log/prices.js';
import { activityType, type ToolTask } from '../../log/protocol.js';

/** Describes the part of a step that an activity does, in ids and names that quote no conversation. */
export interface StepWork {
  kind: 'model' | 'summary' | 'call';
  step: number;
  callId?: string;
  tool?: string;
}

export const workByActivity = new WeakMap<Context, StepWork>();

export function identifyWork(info: Info, argument: unknown): StepWork | undefined {
  const task = argument as ToolTask;
  switch (info.activityType) {
    case activityType('askModel'):
      return { kind: 'model', step: task.step };
    case activityType('summarise'):
      return { kind: 'summary', step: task.step };
    case activityType('settleCall'):
      return { kind: 'call', step: task.step, callId: task.id, tool: task.name };
    case activityType('runTool'): {
      // The name of a tool that does not exist is the model's own text.
      const tool = task.idempotent === undefined ? undefined : task.name;
      return { kind: 'call', step: task.step, callId: task.id, tool };
    }
    default:
      return undefined;
  }
}

export const spendIn = (outcome: Outcome): Spend | undefined => ('spend' in outcome ? outcome.spend : undefined);
