import {
  intentOf,
  isHop,
  namedNodes,
  stageTitleOf,
  upcomingRollout,
  untilNextHop,
} from '../../model/changes/upgrade/plan';
import type { Rollout, RolloutPlan } from '../../model/changes/upgrade/plan';
import { MASTER_POOL } from '../../model/common/names';
import { reconciling } from '../../model/planner/intent';
import type { Operation } from './operation';
import { awaitWindow, backUp } from './preflight';

/** The stages of one rollout of a plan, in which the pools of one role move to new templates. */
export class RolloutStages {
  private readonly index: number;

  constructor(
    private readonly op: Operation,
    private readonly rolloutPlan: RolloutPlan,
    private readonly rollout: Rollout,
  ) {
    this.index = rolloutPlan.rollouts.indexOf(rollout);
  }

  /**
   * Waits for a maintenance window at the start of the plan and of each hop. Elsewhere, the planner holds back
   * steps.
   */
  async awaitWindow(): Promise<void> {
    if (this.index === 0 || isHop(this.rollout))
      await awaitWindow(this.op, this.id('window'), `for ${this.rollout.title}`);
  }

  /** Has every node that will be changed in place before the next hop fetch what it needs, before any is drained. */
  async download(): Promise<void> {
    const { op, rolloutPlan, rollout, index } = this;
    const isNeeded = rolloutPlan.patch ?? untilNextHop(rolloutPlan, index).some(({ downloads }) => downloads);
    if (isNeeded && (index === 0 || isHop(rollout)))
      await op.check(this.id('download'), 'Download what the nodes will install', () =>
        op.activities.downloadAhead(op.lease, rolloutPlan, index),
      );
  }

  backUp(): Promise<void> {
    return backUp(this.op, this.id('backup'), `Take a backup before ${this.rollout.title}`, 'upgrade');
  }

  async replaceNodes(): Promise<void> {
    const { op, rolloutPlan, rollout } = this;
    await this.setTemplates('template', rollout);
    if (this.index === 0) await this.storeSettings('settings', 'for the new nodes');
    await op.reconcile(this.id('nodes'), stageTitleOf(rolloutPlan, rollout), intentOf(rolloutPlan, rollout));
  }

  /** Replacing named masters changes no version, so it leaves the add-ons alone. */
  async upgradeAddons(): Promise<void> {
    const { op, rolloutPlan, rollout } = this;
    const { activities, lease } = op;
    if (namedNodes(rolloutPlan)) return;
    await awaitWindow(op, this.id('addons-window'), `for the add-ons of ${rollout.title}`);
    // Storing new settings restarts kube-proxy anyway.
    const later = rolloutPlan.upgrade?.aim.kubeadm ? [] : rolloutPlan.rollouts.slice(this.index + 1);
    const replacedNext = later.flatMap(({ role, templates }) =>
      role === 'agent' ? Object.keys(templates) : [],
    );
    await op.step(this.id('addons'), `Upgrade the add-ons for ${rollout.title}`, () =>
      activities.finishHop(lease, replacedNext),
    );
    // Store the settings again, because the older kubeadm dropped any that it did not know.
    await this.storeSettings('settings-again', `with ${rollout.title}`);
    await this.addNextSpares();
    // Wait before any drain: while a node's kube-proxy restarts, its rules still send traffic to evicted pods.
    await op.check(this.id('addons-ready'), `Wait for the add-ons of ${rollout.title}`, () =>
      activities.awaitAddons(lease),
    );
  }

  /**
   * Replaces dead agents before the next hop. kube-proxy must first roll out to every node, and they would stall
   * it.
   */
  async validateBeforeNextHop(): Promise<void> {
    const { op, rolloutPlan, rollout } = this;
    if (rolloutPlan.rollouts[this.index + 1]?.role !== 'master') return;
    await op.reconcile(this.id('agents'), `Reconcile the agents after ${rollout.title}`, reconciling([]));
    await op.check(this.id('validate'), `Validate ${rollout.title}`, () =>
      op.activities.validateCluster(op.lease, [MASTER_POOL]),
    );
  }

  /** Adds the agents' first spare nodes while the add-ons are still rolling out. */
  private async addNextSpares(): Promise<void> {
    const agents = upcomingRollout(this.rolloutPlan, this.rollout);
    if (!agents) return;
    await this.setTemplates('next-template', agents);
    const intent = { ...intentOf(this.rolloutPlan, agents), sparesOnly: true };
    await this.op.reconcile(this.id('spares'), `Add spares for ${agents.title}`, intent);
  }

  private setTemplates(stage: string, rollout: Rollout): Promise<void> {
    const { op, rolloutPlan } = this;
    return op.step(this.id(stage), `Set the template for ${rollout.title}`, () =>
      op.loops.betweenRequests(() =>
        op.activities.beginRollout(op.lease, rolloutPlan, rolloutPlan.rollouts.indexOf(rollout)),
      ),
    );
  }

  private async storeSettings(stage: string, purpose: string): Promise<void> {
    const { op } = this;
    const { kubeadm } = this.rolloutPlan.upgrade?.aim ?? {};
    if (kubeadm)
      await op.step(this.id(stage), `Store kubeadm's settings ${purpose}`, () =>
        op.activities.storeSettings(op.lease, kubeadm),
      );
  }

  private id(stage: string): string {
    return `rollout-${this.index + 1}/${stage}`;
  }
}

/** Winds down a cancelled or failed rollout plan. `takeBack` runs before any removed master is recreated. */
export async function abandonPlan(op: Operation, takeBack?: () => Promise<void>): Promise<void> {
  await op.tryTo(() =>
    op.step('undo-version', 'Take back the version', () => op.activities.abandonPlan(op.lease)),
  );
  if (takeBack) await op.tryTo(takeBack);
  await op.reconcile('undo-nodes', 'Finish or undo the replacements', {
    kind: 'windDown',
    rolled: op.state.rolledPools,
  });
}
