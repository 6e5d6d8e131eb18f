import { createHash } from 'node:crypto';

const HASH_BYTES = 32;

export interface Measure {
  bytes: number;
  /** SHA-256, in hex. */
  digest: string;
}

/** etcd ends a snapshot with the SHA-256 of all before it, which tells of one that was cut short or changed. */
export async function measureSnapshot(snapshot: AsyncIterable<Buffer>): Promise<Measure> {
  const hash = createHash('sha256');
  let [bytes, tail] = [0, Buffer.alloc(0)];
  for await (const chunk of snapshot) {
    const unhashed = Buffer.concat([tail, chunk]);
    hash.update(unhashed.subarray(0, -HASH_BYTES));
    tail = unhashed.subarray(-HASH_BYTES);
    bytes += chunk.length;
  }
  if (bytes <= HASH_BYTES || !hash.digest().equals(tail))
    throw new Error("it does not match etcd's checksum");
  return { bytes, digest: tail.toString('hex') };
}
