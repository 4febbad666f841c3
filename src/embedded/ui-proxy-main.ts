// docker-compose.yml puts this process in front of Temporal's UI. Its arguments are its own address and the UI's.
import { createUiProxy, forward } from './gateways/ui-proxy.js';

function parseAddress(address = '') {
  const [host = '', port] = address.split(':');
  return { host, port: Number(port) };
}

const upstream = parseAddress(process.argv[3]);
createUiProxy((incoming, response) => forward(incoming, response, upstream)).listen(parseAddress(process.argv[2]));
