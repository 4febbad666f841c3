/** How an agent is given to a client, which must not load the code that defines one. */
import { is } from '../common/options.js';

export const AGENT = is.kind<object>('an agent from defineAgent()', (value) => Object(value).kind === 'agent');

export const AGENT_OR_NAME = is.either(AGENT, { ...is.string, expected: 'its name' });
