import { attempt, inNamespace } from '../command';

// Node cannot open a socket in another network namespace, so a short-lived program does.

export async function acceptsTcp(
  namespace: string,
  address: string,
  port: number,
  timeoutSeconds: number,
): Promise<boolean> {
  const connect = ['timeout', `${timeoutSeconds}`, 'bash', '-c', ': <"$0"', `/dev/tcp/${address}/${port}`];
  return (await attempt(inNamespace(namespace, ...connect))).code === 0;
}

export async function answersOk(namespace: string, url: string, timeoutSeconds: number): Promise<boolean> {
  const curl = 'curl --disable --silent --insecure --noproxy * --output /dev/null --write-out %{http_code}';
  const { stdout } = await attempt(
    inNamespace(namespace, ...curl.split(' '), '--max-time', `${timeoutSeconds}`, url),
  );
  return stdout === '200';
}
