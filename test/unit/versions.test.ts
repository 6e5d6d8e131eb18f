import { kubernetesOf } from '../../src/model/record';
import { downloadsFor } from '../../src/model/kubernetes/host-setup';
import { agentsRetargeted, mastersRetargeted, mastersTakenBack } from '../../src/model/upgrade';
import { checkUpgradePath } from '../../src/model/versions';
import { recordFor } from '../support/fixtures';

describe('an upgrade path', () => {
  const at = (apiServers, kubelets = apiServers) => ({ reached: apiServers.at(-1), apiServers, kubelets });

  it.each([
    ['1.33.4', at(['1.32.3'])],
    ['1.32.10', at(['1.32.9'])],
    ['1.33.4', at(['1.32.3', '1.33.4'])],
    ['1.34.3', at(['1.33.4'], ['1.31.4'])],
  ])('to %s is open from %j', (target, running) => {
    expect(() => checkUpgradePath('prod', target, running)).not.toThrow();
  });

  it.each([
    ['1.34.3', at(['1.32.3']), 'one minor at a time'],
    ['1.34.3', at(['1.32.3', '1.33.4']), 'a master runs 1.32.3'],
    ['1.32.3', at(['1.32.3', '1.33.4']), 'already run 1.33.4'],
    ['1.34.3', at(['1.33.4'], ['1.30.1']), 'kubelet at 1.30.1'],
  ])('to %s is refused from %j', (target, running, why) => {
    expect(() => checkUpgradePath('prod', target, running)).toThrow(why);
  });
});

describe('the record during an upgrade', () => {
  const before = recordFor();
  const image = { ...before.spec.azure.image, version: '24.04.202612010' };
  const begun = { ...before, ...mastersRetargeted(before, '1.33.4', image) };

  it("gives a new agent the control plane's kubeadm, but its own pool's kubelet, until the masters are done", () => {
    const urls = downloadsFor(begun, 'default').map(({ url }) => url);
    expect(urls).toContain('https://dl.k8s.io/release/v1.33.4/bin/linux/amd64/kubeadm');
    expect(urls).toContain('https://dl.k8s.io/release/v1.32.3/bin/linux/amd64/kubelet');
  });

  it('then moves the pools and the spec on, and keeps the previous template', () => {
    const after = { ...begun, ...agentsRetargeted(begun) };
    expect([kubernetesOf(after, 'default').version, after.spec.kubernetes.version]).toEqual([
      '1.33.4',
      '1.33.4',
    ]);
    expect(after.pools.default).toMatchObject({
      template: { image },
      previousTemplate: before.pools.default.template,
    });
    expect(agentsRetargeted(after).pools).toEqual(after.pools);
  });

  it('takes the target back only while no newer API server has run', () => {
    expect(mastersTakenBack(begun).pools).toEqual(before.pools);
    expect(mastersTakenBack({ ...begun, reachedVersion: '1.33.4' })).toBeUndefined();
  });
});
