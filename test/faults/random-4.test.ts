import { randomShard } from './random-shard';

randomShard(4);
