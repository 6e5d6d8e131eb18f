const SECRETS = [
  /\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g,
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g,
  /\bLS0tLS1CRUdJTi[\w+/=]+/g,
];

/** Removes join tokens, private keys and base64 PEM from text that is bound for history or a log. */
export function withoutSecrets(text: string): string {
  return SECRETS.reduce((result, secret) => result.replace(secret, '[withheld]'), text);
}
