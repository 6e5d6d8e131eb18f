export type Complexity = 'small' | 'normal' | 'large';

/** What the planner and the spec need to know of a kind of cluster. Its hooks live in activities/flavors. */
export interface FlavorProfile {
  counts: Record<Complexity, { masters: number; agents: number }>;
  sizes: { gateway: string; master: string; agent: string };
  image: { publisher: string; offer: string; sku: string };
  /** Whether the masters vote, and so must be changed one at a time. */
  quorum: boolean;
}

export const PROFILES = {
  k8s: {
    counts: {
      small: { masters: 1, agents: 1 },
      normal: { masters: 3, agents: 3 },
      large: { masters: 5, agents: 6 },
    },
    sizes: { gateway: 'Standard_D2s_v3', master: 'Standard_D4s_v3', agent: 'Standard_D4s_v3' },
    image: { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server' },
    quorum: true,
  },
} satisfies Record<string, FlavorProfile>;

export type FlavorName = keyof typeof PROFILES;
