const readable = (_key, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);

/** A workflow's history as text, with its payloads decoded, and the labels that the UI's timeline shows. */
export async function historyOf(client, { workflowId, runId = undefined }) {
  const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const plain = (history.constructor as never as { toObject }).toObject(history, { longs: String });
  const summaries = history.events.flatMap(({ userMetadata }) => userMetadata?.summary?.data ?? []);
  return {
    text: JSON.stringify(plain, readable),
    labels: summaries.map((data) => JSON.parse(Buffer.from(data).toString())),
  };
}

export async function historiesOf(client, cluster) {
  const texts = new Map();
  for await (const run of client.workflow.list()) {
    if (run.workflowId.includes(cluster))
      texts.set(`${run.workflowId} ${run.runId}`, (await historyOf(client, run)).text);
  }
  return texts;
}
