/** A row without a target is there to explain the others. */
export interface Row {
  name: string;
  value: number;
  target: string | null;
  met: boolean | null;
}

const TESTS = {
  '<': (value: number, limit: number) => value < limit,
  '<=': (value: number, limit: number) => value <= limit,
  '=': (value: number, limit: number) => value === limit,
  '>=': (value: number, limit: number) => value >= limit,
};

export function row(name: string, value: number, target?: [keyof typeof TESTS, number]): Row {
  return {
    name,
    value: Number(value.toFixed(value < 100 ? 2 : 0)),
    target: target?.join(' ') ?? null,
    met: target ? TESTS[target[0]](value, target[1]) : null,
  };
}
