const IMAGE = { publisher: 'Canonical', offer: 'ubuntu-24_04-lts', sku: 'server' };
const IMAGE_PATH = `/publishers/${IMAGE.publisher}/artifacttypes/vmimage/offers/${IMAGE.offer}/skus/${IMAGE.sku}/versions`;
/** No request made these: something else in the recorded subscriptions tags their VMs and groups. */
const FOREIGN_TAGS = /^(azsecpack|platformsettings\..*|Creator|DateCreated|Created|createdAt)$/;

/** Moves a recording into the simulator's subscription, and onto a region, a size and an image that it offers. */
export function translate(recording, subscriptionId) {
  const text = JSON.stringify(recording)
    .replace(/(?<=\/subscriptions\/)[\da-f-]{36}/gi, subscriptionId)
    .replace(/(?<=\/locations\/)\w+/gi, 'eastus')
    .replace(
      /\/publishers\/[^"?]*?\/versions(\/[\d.]+)?/g,
      (_, version) => IMAGE_PATH + (version ? '/24.04.202608070' : ''),
    );
  const replacements = {
    location: (value) => (value.startsWith('https:') ? value : 'eastus'),
    // An S means premium storage, which decides the default type of disk.
    vmSize: (value) => (/_\w*s\w*_v/i.test(value) ? 'Standard_D2s_v3' : 'Standard_D2_v3'),
    tags: (value) => Object.fromEntries(Object.entries(value).filter(([name]) => !FOREIGN_TAGS.test(name))),
    imageReference: (value) => ({ ...value, ...IMAGE }),
  };
  return JSON.parse(text, (key, value) =>
    value && Object.hasOwn(replacements, key) ? replacements[key](value) : value,
  );
}
