import { randomShard } from './random-shard';

randomShard(2);
