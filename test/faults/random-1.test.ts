import { randomShard } from './random-shard';

randomShard(1);
