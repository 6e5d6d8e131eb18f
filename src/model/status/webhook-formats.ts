import compact from 'lodash/compact';
import truncate from 'lodash/truncate';
import type { Webhook } from '../spec/upkeep-schema';
import type { ClusterEvent } from '../operation/events';

// A reason can quote a pod's name or a host's log. Each format puts it where no markup is read, so that it cannot
// mention a channel or pose as a link.

/** Slack refuses a section of over 3,000 characters. */
const MOST_CHARACTERS = 2900;
const LINK_TITLE = 'Open in Temporal';

function paragraphsOf({ summary, reason, remedy }: ClusterEvent): string[] {
  return compact([summary, reason, remedy]).map((text) => truncate(text, { length: MOST_CHARACTERS }));
}

/** @see https://www.standardwebhooks.com */
function standard({ type, at, ...data }: ClusterEvent, url: string): object {
  return { type, timestamp: at, data: { ...data, url } };
}

/** @see https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks */
function slack(event: ClusterEvent, url: string): object {
  const plain = (text: string): object => ({ type: 'plain_text', text, emoji: false });
  return {
    // This is only for the alert on a phone. A summary holds no text of a user's but the names of DNS labels.
    text: event.summary,
    blocks: [
      ...paragraphsOf(event).map((text) => ({ type: 'section', text: plain(text) })),
      { type: 'actions', elements: [{ type: 'button', text: plain(LINK_TITLE), url }] },
    ],
  };
}

/**
 * A TextBlock would read Markdown, and a TextRun does not.
 * @see https://learn.microsoft.com/en-us/adaptive-cards/authoring-cards/text-features
 */
function teams(event: ClusterEvent, url: string): object {
  const body = paragraphsOf(event).map((text, index) => ({
    type: 'RichTextBlock',
    inlines: [{ type: 'TextRun', text, ...(index === 0 && { weight: 'Bolder' }) }],
  }));
  const actions = [{ type: 'Action.OpenUrl', title: LINK_TITLE, url }];
  const content = { type: 'AdaptiveCard', version: '1.4', body, actions };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content }],
  };
}

/** `url` leads to the operation, or to the cluster's record. */
export function messageFor({ format }: Webhook, event: ClusterEvent, url: string): object {
  return { json: standard, slack, teams }[format](event, url);
}
