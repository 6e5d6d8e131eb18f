// Loaded into every test and every process that a test starts: no connection may leave the machine.
const net = require('node:net');
const process = require('node:process');

const allowed = new net.BlockList();
allowed.addSubnet('127.0.0.0', 8);
allowed.addAddress('::1', 'ipv6');
if (process.env.SLIPWAY_TEST_LAB) {
  allowed.addSubnet('198.51.100.0', 24);
  allowed.addSubnet('203.0.113.0', 29);
}

function isAllowed(host = 'localhost') {
  return (
    host === 'localhost' || (net.isIP(host) !== 0 && allowed.check(host, net.isIPv6(host) ? 'ipv6' : 'ipv4'))
  );
}

const GUARDED = Symbol.for('slipway.network-guard');
if (!net.Socket.prototype[GUARDED]) {
  const { connect } = net.Socket.prototype;
  net.Socket.prototype[GUARDED] = true;
  net.Socket.prototype.connect = function guardedConnect(...args) {
    // Node's own callers pass their arguments as one array.
    const [first, second] = Array.isArray(args[0]) ? args[0] : args;
    const host = typeof first === 'object' ? first.host : typeof second === 'string' ? second : undefined;
    if (!isAllowed(host ?? undefined)) throw new Error(`Tests may not connect to ${host}.`);
    return connect.apply(this, args);
  };
}

module.exports = { isAllowed };
