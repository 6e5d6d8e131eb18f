import { InvalidArgumentError } from 'commander';

export function wholeNumber(least = 0, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
    if (Number(text) < least) throw new InvalidArgumentError(`It must be at least ${least}.`);
    if (Number(text) > most) throw new InvalidArgumentError(`It must be at most ${most}.`);
    return Number(text);
  };
}
