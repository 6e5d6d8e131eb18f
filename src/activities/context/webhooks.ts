import { Webhook as Signer } from 'standardwebhooks';
import { failed, passed, worstOf } from '../../model/common/checks';
import type { Finding } from '../../model/common/checks';
import { messageOf, SlipwayError } from '../../model/common/errors';
import { SECRET_PREFIX } from '../../model/kubernetes/addons';
import type { ClusterSpec } from '../../model/spec/cluster-spec';
import type { Webhook } from '../../model/spec/upkeep-schema';

type Secrets = Map<string, string>;

/** Shorter keys are guessed too easily. The standard asks for 24 to 64 bytes. */
const SIGNING_KEY = /^(whsec_)?[A-Za-z0-9+/]{32,}={0,2}$/;

function secret(name: string, secrets: Secrets, isValid: (value: string) => boolean, what: string): string {
  const value = secrets.get(name)?.trim();
  if (value !== undefined && isValid(value)) return value;
  throw new Error(
    `The worker's ${SECRET_PREFIX}${name} ${value === undefined ? 'is not set' : `is not ${what}`}.`,
  );
}

export function urlOf({ url }: Webhook, secrets: Secrets): string {
  const isValid = (value: string): boolean => /^https?:\/\/[^@/]+(\/|$)/.test(value) && URL.canParse(value);
  return secret(url, secrets, isValid, 'an http or https URL without a user');
}

export function signerOf({ signingKey }: Webhook, secrets: Secrets): Signer | undefined {
  const isValid = (value: string): boolean =>
    SIGNING_KEY.test(value) && value.replace(/^whsec_/, '').length % 4 === 0;
  const what = 'a key in base64 of 24 bytes or more, as openssl rand -base64 32 prints one';
  return signingKey === undefined ? undefined : new Signer(secret(signingKey, secrets, isValid, what));
}

export function webhooksFinding({ notifications = [] }: ClusterSpec, secrets: Secrets): Finding {
  const findings = notifications.flatMap((webhook) => {
    try {
      urlOf(webhook, secrets);
      signerOf(webhook, secrets);
      return [];
    } catch (error) {
      return failed(messageOf(error), 'Set it on every worker.');
    }
  });
  return worstOf(findings, passed('The worker has the secrets of every webhook.'));
}

export function assertWebhooksUsable(spec: ClusterSpec, secrets: Secrets): void {
  const { status, evidence, remedy } = webhooksFinding(spec, secrets);
  if (status === 'failed')
    throw new SlipwayError('InvalidInput', `Cluster ${spec.name}: ${evidence} ${remedy}`);
}
