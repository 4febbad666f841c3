import { join } from 'node:path';
import type { BootFile, BootJob } from './job.js';

const escaped = (text: string) => text.replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const string = (text: string) => `<string>${escaped(text)}</string>`;

export function launchdAgent({ name, directory, command, env }: BootJob, userHome: string): BootFile {
  const variables = Object.entries(env).map(([variable, value]) => `<key>${variable}</key>${string(value)}`);
  const text = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>WorkingDirectory</key>${string(directory)}
  <key>ProgramArguments</key><array>${command.map(string).join('')}</array>
  <key>EnvironmentVariables</key><dict>${variables.join('')}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>30</integer>
</dict>
</plist>
`;
  const file = `Library/LaunchAgents/${name}.plist`;
  return {
    path: join(userHome, file),
    text,
    enable: [`launchctl bootstrap gui/$UID ~/${file}`],
    disable: [`launchctl bootout gui/$UID/${name}`],
  };
}
