import type { Settings } from '../../settings/settings.js';
import { openGrpcGateway } from './grpc.js';
import { jsonFile } from '../home.js';
import type { LogFile } from '../log-file.js';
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
  /** The server listens here, behind the gateways. */
  behind: Pick<ServerOptions, 'port' | 'ui'>;
}

/** Clients and links to the UI outlive the supervisor, so the addresses stay the same where they can. */
export async function openGateways(home: string, settings: () => Settings, log: LogFile): Promise<Gateways> {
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
  const upstream = `${LOOPBACK}:${ports.direct}`;
  const warn = (error: unknown) =>
    log.write('supervisor', 'warn', 'A decision passed without a proof', { error: (error as Error).name });
  const prover = async () => new (await import('./prover.js')).Prover(upstream, settings(), warn);
  await openGrpcGateway({ port: ports.server, upstream, prover });
  await openUiGateway({ port: ports.ui, upstream: hiddenUi, settings, prover });
  return {
    address: `${LOOPBACK}:${ports.server}`,
    ui: `http://${LOOPBACK}:${ports.ui}`,
    behind: { port: ports.direct, ui: { ...hiddenUi, codecEndpoint: CODEC_PATH } },
  };
}
