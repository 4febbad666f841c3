import * as workflows from '../../src/workflows/index.js';
import { defineAgent } from '../../src/index.js';
import { settingsFrom } from '../../src/settings/settings.js';
import { agentPlugin } from '../../src/worker.js';
import { executionsIn, files, typeOf } from './saved.js';

/** What each release can leave in a history. These lists are facts about the past, so they never follow the code. */
const RELEASES = {
  '0.2.0': {
    signals: {
      agentRun: 'allowance answer approvalNeeded decision message returned spent submitted withdrawn',
      agentBatch: 'member resume',
      agentPool: 'request',
      agentMessageBatch: 'cancel join leave',
    },
    activities: {
      agentRun: `askModel carry expireRequest openPool openRun readReply reopenBatch requestApproval runTool settleCall
        summarise upgradeRun verifyAnswer`,
      agentBatch: 'cancelMembers cancelMessageBatches findEndedMembers launchMember readPages surveyMembers',
      agentPool: 'announceSubmission submitRequests',
      agentMessageBatch: 'checkMessageBatches deleteMessageBatch deliverResults findMessageBatches returnRequests',
      agentLaunch: 'launchJob',
      agentEnded: 'announceEnd',
    },
  },
  '0.3.0': {
    signals: {
      agentRun: 'allowance answer approvalNeeded dayNotice decision message notice spent withdrawn',
      agentBatch: 'collected report resume',
      agentLedger: 'collected report',
      agentDailyBudget: 'report',
      agentMessageBatch: 'cancel dayNotice',
    },
    activities: {
      agentRun: `askModel carry expireRequest openDay openLedger openRun readReply requestApproval runProgram runTool
        setAside settleCall summarise upgradeRun verifyAnswer`,
      agentBatch: 'cancelRuns deleteMessageBatch launchRuns readRows restoreMessageBatches sendNotices watchRuns',
      agentLedger: 'deleteMessageBatch findTerminated restoreMessageBatches sendNotices watchRuns',
      agentDailyBudget: 'findDailyLimit priceLostClaims',
      agentMessageBatch: 'collectResults createMessageBatch findMessageBatch openDay pollMessageBatches',
      agentLaunch: 'launchJob',
      agentEnded: 'announceAlert announceEnd',
    },
  },
};

const saved = files.flatMap((file) => executionsIn(file).map((execution) => ({ file, ...execution })));

const activityIn = (event) => event.activityTaskScheduledEventAttributes?.activityType.name;
const signalIn = (event) => event.workflowExecutionSignaledEventAttributes?.signalName;
const collect = (executions, nameIn) =>
  new Set(executions.flatMap(({ events }) => events.flatMap((event) => nameIn(event) ?? [])));

describe.each(Object.entries(RELEASES))('the saved jobs of %s', (release, { signals, activities }) => {
  function missing(type, names, nameIn, prefix = '') {
    const executions = saved.filter((each) => each.file.startsWith(release) && typeOf(each) === type);
    const found = collect(executions, nameIn);
    return names.split(/\s+/).filter((name) => !found.has(prefix + name));
  }

  test.each(Object.entries(activities))('hold %s with each of its activities', (type, names) => {
    expect(missing(type, names, activityIn, 'longhaul.')).toEqual([]);
  });

  test.each(Object.entries(signals))('hold each signal to %s', (type, names) => {
    expect(missing(type, names, signalIn)).toEqual([]);
  });
});

test('every workflow in a saved history is still exported', () => {
  expect([...new Set(saved.map(typeOf))].filter((type) => !(type in workflows))).toEqual([]);
});

// A replay runs no activity, so it cannot tell that a waiting task would find none.
test('every activity in a saved history is still registered', async () => {
  const plugin = agentPlugin({
    agents: [defineAgent({ name: 'plain' })],
    settings: { ...settingsFrom({}), payloadDir: undefined },
  });
  const { activities } = await plugin.configureWorker({ taskQueue: 'any' });
  expect([...collect(saved, activityIn)].filter((type) => typeof activities[type] !== 'function')).toEqual([]);
});
