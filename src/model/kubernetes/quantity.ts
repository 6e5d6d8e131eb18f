export const QUANTITY = /^(\d{1,15}(?:\.\d{1,9})?|\.\d{1,9})(?:([mkMGTP])|([KMGTP])i|[eE]([+-]?\d))?$/;

/** Converts a Kubernetes quantity to cores or bytes. */
export function amountOf(quantity: string): number {
  const [, digits, decimal, binary, exponent = 0] = QUANTITY.exec(quantity) ?? [];
  if (binary) return Number(digits) * 1024 ** ('KMGTP'.indexOf(binary) + 1);
  return Number(`${digits}e${decimal ? 3 * ('m_kMGTP'.indexOf(decimal) - 1) : exponent}`);
}
