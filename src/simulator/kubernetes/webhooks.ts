import { all, type Storage } from '../site/storage';

/**
 * Names a webhook that would refuse the request. None can be reached here, so any that applies and fails closed
 * does.
 */
export function refusingWebhook(storage: Storage, resource: string, namespace?: string): string | undefined {
  return [
    ...all(storage, 'mutatingwebhookconfigurations'),
    ...all(storage, 'validatingwebhookconfigurations'),
  ]
    .flatMap(({ webhooks = [] }) => webhooks)
    .find(
      ({ rules = [], namespaceSelector, failurePolicy }) =>
        failurePolicy !== 'Ignore' &&
        rules.some(({ resources }) => resources?.includes(resource)) &&
        (namespaceSelector?.matchLabels?.['kubernetes.io/metadata.name'] ?? namespace) === namespace,
    )?.name;
}
