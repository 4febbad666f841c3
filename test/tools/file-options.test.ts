import {
  editFile,
  listFiles,
  memory,
  readFile,
  runCommand,
  searchFiles,
  workspace,
  writeFile,
} from '../../src/tools/index.js';

test.each([
  [readFile, { rot: 'docs' }, /readFile.*"rot".*"root"/],
  [listFiles, { pageSize: '10' }, /pageSize must be a whole number/],
  [searchFiles, { maxMatch: 5 }, /"maxMatch".*"maxMatches"/],
  [writeFile, { needApproval: true }, /"needApproval".*"needsApproval"/],
  [editFile, { root: '' }, /root must be/],
  [runCommand, { env: { PORT: 80 } }, /env\.PORT must be a string/],
  [memory, {}, /dir is missing/],
  [memory, { dir: 'notes', name: 'notes' }, /"name"/],
  [workspace, undefined, /from is missing/],
  [workspace, { from: '.', needsApproval: true }, /"needsApproval"/],
  [workspace, { from: '.', network: 'false' }, /network must be/],
  [workspace, { from: '.', readOnly: '/opt' }, /readOnly must be an array/],
  [workspace, { from: '.', maxProcesses: 0 }, /maxProcesses must be/],
])('%p refuses %j', (factory, options, message) => {
  expect(() => factory(options)).toThrow(message);
});
