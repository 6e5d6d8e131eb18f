/** The histories of a cluster's workflows as text, with their payloads decoded. */
export async function historiesOf(client, cluster) {
  const readable = (_key, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
  const texts = new Map();
  for await (const { workflowId, runId } of client.workflow.list()) {
    if (!workflowId.includes(cluster)) continue;
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    const plain = (history.constructor as never as { toObject }).toObject(history, { longs: String });
    texts.set(`${workflowId} ${runId}`, JSON.stringify(plain, readable));
  }
  return texts;
}
