import type { Settings } from '../../settings/settings.js';
import { openEnclosure } from './enclosure.js';
import { openGrpcGateway } from './grpc.js';
import { jsonFile } from '../home.js';
import type { LogFile } from '../log-file.js';
import { findNamespaceCommand } from '../server/namespace.js';
import { hiddenHost, LOOPBACK, randomPort, reclaimPort } from '../server/ports.js';
import type { ServerOptions } from '../server/server.js';
import { CODEC_PATH, openUiGateway } from './ui.js';

interface Ports {
  server: number;
  ui: number;
  /** The server's own port has to be on 127.0.0.1, where its parts look for each other. */
  direct?: number;
}

export interface Gateways {
  address: string;
  ui: string;
  /** The server listens here, behind the gateways. It has a `launch` where it can be closed to other users. */
  behind: Pick<ServerOptions, 'port' | 'apiPort' | 'ui' | 'launch'>;
}

/** Clients and links to the UI outlive the supervisor, so the addresses stay the same where they can. */
export async function openGateways(
  home: string,
  binary: string,
  settings: () => Settings,
  log: LogFile,
): Promise<Gateways> {
  const file = jsonFile<Ports>(home, 'ports');
  const before = file.read();
  const ports = {
    server: await reclaimPort(before?.server),
    ui: await reclaimPort(before?.ui),
    direct: await reclaimPort(before?.direct),
  };
  await file.write(ports);

  const uiHost = hiddenHost();
  const hiddenUi = { host: uiHost, port: await randomPort(uiHost) };
  const apiPort = await randomPort();
  const namespaceCommand = await findNamespaceCommand(home, binary);
  const addresses = [hiddenUi, { host: LOOPBACK, port: ports.direct }, { host: LOOPBACK, port: apiPort }];
  const launch = namespaceCommand && (await openEnclosure(namespaceCommand, addresses));
  const upstream = `${LOOPBACK}:${ports.direct}`;
  const warn = (error: unknown) =>
    log.write('supervisor', 'warn', 'A decision passed without a proof', { error: (error as Error).name });
  const prover = async () => new (await import('./prover.js')).Prover(upstream, settings(), warn);
  await openGrpcGateway({ port: ports.server, upstream, prover });
  await openUiGateway({ port: ports.ui, upstream: hiddenUi, settings, prover });
  return {
    address: `${LOOPBACK}:${ports.server}`,
    ui: `http://${LOOPBACK}:${ports.ui}`,
    behind: { port: ports.direct, apiPort, ui: { ...hiddenUi, codecEndpoint: CODEC_PATH }, launch },
  };
}
