// The official server would listen on every interface.
const { Server } = require('node:http');
const { Server: NetServer } = require('node:net');

Server.prototype.listen = function (port, listening) {
  return NetServer.prototype.listen.call(this, port, '127.0.0.1', listening);
};
