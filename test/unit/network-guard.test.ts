import net from 'node:net';
import { isAllowed } from '../support/network-guard';

it('is in place, and admits loopback alone', () => {
  expect(net.Socket.prototype.connect.name).toBe('guardedConnect');
  expect(['127.0.0.1', '::1', 'localhost'].map(isAllowed)).toEqual([true, true, true]);
  expect(['192.0.2.1', '198.51.100.10', 'example.invalid'].map(isAllowed)).toEqual([false, false, false]);
});
