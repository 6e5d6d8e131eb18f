/** What the entries beyond the limit are summed up as, in the order in which the topics are listed. */
const TOPICS = {
  refused: 'objects or kinds that could not be copied',
  claims:
    'claims without their data. kubectl get pvc -A lists them, and the annotation slipway/original-volume has their volumes',
  gated: 'workloads whose pods have the scheduling gate slipway/from-backup',
  unanswered: 'webhooks or APIs whose Services have no ready pod',
  withheld: 'objects that are not copied on purpose',
  addresses: 'Services without their fixed addresses',
  suspended: 'CronJobs suspended',
};

/** Temporal limits the size of a result, and the record keeps the `left` of recent operations. */
export const NOTES_PER_TOPIC = 50;
const NOTE_CHARACTERS = 700;

/** An entry of `left`. */
export interface Note {
  topic: keyof typeof TOPICS;
  text: string;
}

/** Counts what a copy does, in bounded memory. */
export class CopyReport {
  copied = 0;
  refused = 0;
  private readonly topics = new Map<string, { texts: string[]; count: number }>();

  /** Keeps the first texts in the alphabet, so that the report does not depend on the order of the answers. */
  note(...notes: Note[]): void {
    for (const { topic, text } of notes) {
      const { texts = [], count = 0 } = this.topics.get(topic) ?? {};
      const kept = [...texts, text.slice(0, NOTE_CHARACTERS)].sort().slice(0, NOTES_PER_TOPIC);
      this.topics.set(topic, { texts: kept, count: count + 1 });
    }
  }

  left(): string[] {
    return Object.entries(TOPICS).flatMap(([topic, summary]) => {
      const { texts = [], count = 0 } = this.topics.get(topic) ?? {};
      return count > texts.length ? [...texts, `${count - texts.length} more ${summary}.`] : texts;
    });
  }
}
